import * as Effect from "effect/Effect"
import { ModelApiError } from "../base/errors.js"
import { eachYielding, whileYielding, yieldIfMany } from "../base/yielding.js"
import type { Message, Messages } from "../history/parts.js"
import type { Count } from "../measure/counter.js"
import { rejected } from "./failure.js"
import { inputOf, promptTokensOf } from "./requestTokens.js"
import { focusing, PLACEHOLDER, updating } from "./prompts.js"
import { type Block, blocksOf, halve, inert, render } from "./renderTranscript.js"
import type { Request, Service, Summary } from "./service.js"

export interface Job {
  readonly messages: Messages
  readonly previous: string | undefined
  readonly template: string
  readonly instructions: string
  readonly resultChars: number | null
  readonly focus: string | undefined
  readonly maxTokens: number
  /** The conversation's window, for a summariser that states none. */
  readonly window: number
}

/** The count may be a tenth low, and the summary itself needs room. */
const inputRoom = (window: number): number => 0.9 * (window - Math.min(4096, window / 8))
const MAX_OVERFLOWS = 3
const SMALLEST_BLOCK = 16

/** A block, with its rendered text and its tokens once they have been needed. */
interface Measured {
  readonly block: Block
  text: string | undefined
  tokens: number | undefined
}

const unmeasured = (block: Block): Measured => ({ block, text: undefined, tokens: undefined })

const renderedOf = (piece: Measured): string => (piece.text ??= render(piece.block))

const promptOf = (job: Job, pieces: ReadonlyArray<Measured>, previous: string | undefined, focus?: string): string => {
  const filled = job.template.split(PLACEHOLDER).join(pieces.map(renderedOf).join("\n"))
  return [previous && updating(inert(previous)), filled, focus && focusing(focus)].filter(Boolean).join("\n\n")
}

/** Summarises in as many calls as the summariser's window takes, each updating the summary of the one before. */
export const writeSummary = Effect.fnUntraced(function* (summarizer: Service, job: Job, count: Count) {
  const { focus } = job
  const copies = job.template.split(PLACEHOLDER).length - 1
  const costOf = (piece: Measured): number => (piece.tokens ??= copies * count(`${renderedOf(piece)}\n`))
  /** The tokens of a request with no transcript in it. */
  const overheadOf = (previous: string | undefined): number =>
    count(job.instructions) + count(promptOf(job, [], previous, focus))

  let room = inputRoom(summarizer.window ?? job.window)
  // A stack: the next piece is at the end.
  const unread: Array<Measured> = []
  yield* eachYielding(job.messages.toReversed(), (message) => {
    for (const block of blocksOf(message, job.resultChars).reverse()) unread.push(unmeasured(block))
  })

  /** Takes the pieces that fit in `free` tokens, splitting one that would not fit on its own. */
  const take = (free: number): Effect.Effect<Array<Measured>> => {
    const chunk: Array<Measured> = []
    let left = free
    const step = (): boolean => {
      const piece = unread.at(-1)
      if (piece === undefined) return false
      const cost = free === Infinity ? 0 : costOf(piece)
      if (cost <= left) {
        left -= cost
        chunk.push(unread.pop()!)
      } else if (cost <= free || piece.block.body.length < SMALLEST_BLOCK) return false
      else unread.push(...halve(unread.pop()!.block).map(unmeasured).reverse())
      return true
    }
    return Effect.as(whileYielding(step), chunk)
  }

  const requestOf = Effect.fnUntraced(function* (chunk: ReadonlyArray<Measured>, previous: string | undefined) {
    const messages = new Set<Message>()
    yield* eachYielding(chunk, (piece) => {
      if (piece.block.message !== undefined) messages.add(piece.block.message)
      if (summarizer.usesModel) renderedOf(piece)
    })
    let prompt = summarizer.usesModel ? promptOf(job, chunk, previous, focus) : undefined
    yield* yieldIfMany(chunk)
    const request: Request = {
      // A summariser with no model may work from the messages alone.
      get prompt() {
        return (prompt ??= promptOf(job, chunk, previous, focus))
      },
      instructions: job.instructions,
      focus,
      previous,
      maxTokens: job.maxTokens,
      messages: [...messages]
    }
    return request
  })

  let previous = job.previous
  // An earlier summary that crowds out the transcript is read as part of it.
  if (previous !== undefined && count(previous) > room / 2) {
    unread.push(unmeasured({ tag: "note", attributes: "", body: previous, message: undefined }))
    previous = undefined
  }
  for (let overflows = 0; ;) {
    const chunk = yield* take(room - overheadOf(previous))
    if (chunk.length === 0 && unread.length > 0) {
      const message = "The summariser's window has no room for the transcript after its instructions and notes"
      return yield* Effect.fail(new ModelApiError({ reason: "overflow", message }))
    }
    const request = yield* requestOf(chunk, previous)
    const summary: Summary | undefined = yield* Effect.catchIf(
      summarizer.summarize(request),
      (error) => error._tag === "ModelApiError" && error.reason === "overflow" && overflows++ < MAX_OVERFLOWS,
      () => Effect.succeed(undefined)
    )
    if (summary === undefined) {
      // The window is smaller than we were told, so try again with a third of this transcript.
      room = overheadOf(previous) + ((yield* inputOf(request, count)) - overheadOf(previous)) / 3
      for (const piece of chunk.toReversed()) unread.push(piece)
    } else if (unread.length === 0) return summary
    else if (count(summary.text) >= (yield* promptTokensOf(request, count))) {
      return yield* Effect.fail(rejected("not-smaller"))
    } else previous = summary.text
  }
})
