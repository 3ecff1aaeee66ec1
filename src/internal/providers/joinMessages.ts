import { sharedSuffix } from "../history/equal.js"
import { factsOfAll, type HistoryFacts } from "../history/historyFacts.js"
import { type Message, type Messages, partsOf, withOptions, withParts } from "../history/parts.js"

/** A client reads a message's options, such as a cache mark, as if they were on its last part. */
const partsWithOptions = (message: Message) =>
  partsOf(message).map((part, index, all) => (index === all.length - 1 ? withOptions(part, message.options) : part))

/** By the last message of the run, so that a joined message is the same one in the next request. */
const joins = new WeakMap<Message, { readonly run: Messages; readonly joined: Message }>()

const join = (run: Messages): Message => {
  const last = run.at(-1)!
  const known = joins.get(last)
  if (known?.run.length === run.length && sharedSuffix(known.run, run) === run.length) return known.joined
  const joined = withParts(last, [...run.slice(0, -1).flatMap(partsWithOptions), ...partsOf(last)])
  joins.set(last, { run, joined })
  return joined
}

/** Whether a message in the role `second` comes straight after one in the role `first`. */
export const hasPair = ({ roles }: HistoryFacts, first: Message["role"], second: Message["role"]): boolean =>
  roles.some((role, at) => role === first && roles[at + 1] === second)

/** Makes one message of each run in this role. The parts stay apart, so that a cache mark can fall between them. */
export const joinAdjacent = (messages: Messages, role: "user" | "assistant", context: HistoryFacts): Messages => {
  if (!hasPair(context, role, role)) return messages
  // User messages are joined first, while every message is still in its place.
  const { roles } = role === "user" ? context : factsOfAll(messages)
  const result: Array<Message> = []
  for (let start = 0, end = 1; start < messages.length; start = end++) {
    if (roles[start] === role) while (roles[end] === role) end++
    result.push(end - start === 1 ? messages[start]! : join(messages.slice(start, end)))
  }
  return result
}
