/** What every request asks of a whole history. Gathering it is the one pass that an idle turn makes. */
import { sumOf } from "../base/collections.js"
import { memo } from "../base/memo.js"
import { hashOf } from "../base/text.js"
import { type Mark, NO_MARK } from "./marks.js"
import { charsOfMessage, factsOf, isOfResponse, isOfTranscript, pinKeyOf } from "./messageFacts.js"
import type { Message, Messages } from "./parts.js"

/** An index of -1 means none. */
const noFacts = () => ({
  system: [] as Array<Message>,
  roles: [] as Array<Message["role"]>,
  chars: 0,
  /** Whether nothing is blank, and the next message answers each one's calls in order, bar the `openCalls` of the last. */
  isInOrder: true,
  openCalls: "",
  /** The messages that have a file, a provider's options, or a key as a pin. */
  withFiles: [] as Array<number>,
  withOptions: [] as Array<number>,
  keyedPins: [] as Array<number>,
  /** Whether any result may be the library's text and not the tool's. */
  mayHaveOurResult: false,
  /** The newest response with an anchor, with a model's name, with a doubted count, and with any limits learnt. */
  anchorAt: -1,
  modelAt: -1,
  doubtedAt: -1,
  learntAt: -1,
  /** The oldest response whose count was doubted or had stalled. */
  firstDoubtAt: -1,
  /** How many responses carry a count or a model's name. */
  markedResponses: 0,
  /** Whether any message has a checkpoint, an archive's mark or a saved warning. */
  isTranscript: false,
  hasArchive: false,
  /** The newest native compaction block of each provider. */
  boundaries: undefined as Readonly<Record<string, number>> | undefined
})

type Facts = ReturnType<typeof noFacts>

export type HistoryFacts = Readonly<Facts>

const addResponse = (all: Facts, mark: Mark, at: number): void => {
  const { anchor, boundary, doubted, limits, maxBytes, model, stall } = mark
  if (anchor) all.anchorAt = at
  if (model) all.modelAt = at
  if (doubted) all.doubtedAt = at
  if (limits ?? maxBytes ?? anchor) all.learntAt = at
  if (all.firstDoubtAt < 0 && (doubted ?? stall)) all.firstDoubtAt = at
  if (isOfResponse(mark)) all.markedResponses++
  if (boundary) all.boundaries = { ...all.boundaries, [boundary]: at }
}

const add = (all: Facts, message: Message): Facts => {
  const { calls, chars, hasFile, hasOptions, isFilled, mark, mayHaveOurResult, results, role } = factsOf(message)
  const at = all.roles.push(role) - 1
  if (role === "system") all.system.push(message)
  all.chars += chars
  all.isInOrder &&= isFilled && results === all.openCalls
  all.openCalls = calls
  if (hasFile) all.withFiles.push(at)
  if (hasOptions) all.withOptions.push(at)
  all.mayHaveOurResult ||= mayHaveOurResult
  if (mark === NO_MARK) return all

  if (role === "assistant") addResponse(all, mark, at)
  else if (pinKeyOf(message) !== undefined) all.keyedPins.push(at)
  all.isTranscript ||= isOfTranscript(mark)
  all.hasArchive ||= mark.archive !== undefined
  return all
}

const known = new WeakMap<Messages, Facts>()

/** They are remembered for each array, so copy an array that a caller may still edit. */
export const factsOfAll = (messages: Messages): HistoryFacts =>
  known.getOrInsertComputed(messages, () => messages.reduce(add, noFacts()))

/** The two lists as one, whose facts need no second pass over the first. */
export const appended = (messages: Messages, more: Messages): Messages => {
  const [all, facts] = [messages.concat(more), { ...factsOfAll(messages) }]
  for (const list of ["system", "roles", "withFiles", "withOptions", "keyedPins"] as const) {
    facts[list] = facts[list].slice() as never
  }
  known.set(all, more.reduce(add, facts))
  return all
}

export const systemIn = (messages: Messages): Messages => factsOfAll(messages).system

/** A history's length without its system messages. */
export const charsOf = (messages: Messages): number => sumOf(messages, charsOfMessage)

const hashOfSystem = memo((message: Message) => hashOf(String(message.content)))

export const systemHashOf = (system: Messages): string =>
  system.length === 1 ? hashOfSystem(system[0]!) : hashOf(system.map((message) => message.content).join("\n"))
