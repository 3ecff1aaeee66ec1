import type * as Prompt from "@effect/ai/Prompt"
import * as Effect from "effect/Effect"
import { eachYielding } from "../../internal/base/yielding.js"
import { markOf, withMark } from "../../internal/history/marks.js"
import type { Message, Messages } from "../../internal/history/parts.js"
import { argumentsOf, linesIn, namesIn, shownBy } from "./scoredText.js"

/** A recorded assistant message, and what its tool calls take from earlier in the run. */
interface Step {
  readonly at: number
  readonly names: ReadonlyArray<string>
  readonly lines: ReadonlyArray<string>
}

export interface Recording {
  readonly messages: Messages
  readonly steps: ReadonlyArray<Step>
}

/** What a provider reported describes the history that it was sent, and not the one that a strategy makes of it. */
const withoutUsage = (message: Message): Message => {
  const { anchor, boundary, limits } = markOf(message)
  return (anchor ?? boundary ?? limits) === undefined
    ? message
    : withMark(message, { anchor: undefined, boundary: undefined, limits: undefined })
}

const repeated = (items: ReadonlyArray<string>, earlier: ReadonlySet<string>): Array<string> =>
  [...new Set(items)].filter((item) => earlier.has(item))

const recordings = new WeakMap<Prompt.Prompt, Recording>()

/**
 * Reads a run once, for every strategy that replays it. A name or line "appeared earlier" if it was a whole name or a
 * whole line of any earlier message, and it counts once for each step that uses it.
 */
export const recordingOf = Effect.fnUntraced(function* (prompt: Prompt.Prompt) {
  const known = recordings.get(prompt)
  if (known !== undefined) return known
  const messages: Array<Message> = []
  const [names, lines] = [new Set<string>(), new Set<string>()]
  const steps: Array<Step> = []
  yield* eachYielding(prompt.content, (recorded, at) => {
    const message = withoutUsage(recorded)
    messages.push(message)
    if (message.role === "assistant") {
      const used = argumentsOf(message)
      steps.push({ at, names: repeated(namesIn(used), names), lines: repeated(linesIn(used), lines) })
    }
    const text = shownBy(message)
    for (const name of namesIn(text)) names.add(name)
    for (const line of linesIn(text)) lines.add(line)
  })
  const recording: Recording = { messages, steps }
  recordings.set(prompt, recording)
  return recording
})

/**
 * Those of `wanted` that are absent from a request: no message holds them, even inside a longer word or line. Each
 * message is decoded once, and the search starts from the newest, where most are found.
 */
export const absentFrom = (
  request: Messages,
  wanted: ReadonlyArray<string>,
  textOf = shownBy
): Effect.Effect<Array<string>> =>
  Effect.suspend(() => {
    const absent: Array<string> = []
    const search = (text: string): void => {
      if (request.findLastIndex((message) => textOf(message).includes(text)) < 0) absent.push(text)
    }
    return Effect.as(eachYielding(wanted, search), absent)
  })
