/** What every request asks of each message. It is worked out once, for as long as the message lives. */
import { memo } from "../base/memo.js"
import { hashOf } from "../base/text.js"
import { editOf, kindOf, type Mark, MARK_KEY, markOf } from "./marks.js"
import { holdsFile, isBlankText, type Message, type Part, partsOf, textOfPart } from "./parts.js"
import { isClientCall } from "./steps.js"

const hasProviderOptions = ({ options }: Message | Part): boolean => {
  for (const key in options) if (key !== MARK_KEY) return true
  return false
}

/** The length keeps a list of ids unambiguous, whatever they hold. */
const listed = (id: string): string => `${id?.length}:${id}`

const factsOfParts = (role: Message["role"], parts: ReadonlyArray<Part>) => {
  let [chars, calls, results] = [0, "", ""]
  let [hasBlank, hasFile, hasOptions, hasEdit, hasFailure] = [false, false, false, false, false]
  for (const part of parts) {
    // One more than its text, so that removing a file or an empty part shows too.
    chars += 1 + textOfPart(part).length
    if (role !== "user" && isClientCall(part)) calls += listed(part.id)
    if (role === "tool" && part.type === "tool-result") {
      results += listed(part.id)
      hasEdit ||= editOf(part) !== undefined
      hasFailure ||= part.isFailure
    }
    hasBlank ||= isBlankText(part)
    hasFile ||= holdsFile(part)
    hasOptions ||= hasProviderOptions(part)
  }
  return { chars, calls, results, hasBlank, hasFile, hasOptions, hasEdit, hasFailure }
}

export const factsOf = memo((message: Message) => {
  const [{ role }, parts] = [message, partsOf(message)]
  const { calls, chars, hasBlank, hasEdit, hasFailure, hasFile, hasOptions, results } = factsOfParts(role, parts)
  return {
    role,
    kind: kindOf(message),
    mark: markOf(message),
    chars,
    /** The ids of the calls that the caller answers, and of the results, in order. */
    calls,
    results,
    isFilled: role === "system" || (parts.length > 0 && !hasBlank),
    hasFile,
    /** Whether it or a part has any options besides our own mark. */
    hasOptions: hasOptions || hasProviderOptions(message),
    /** Whether any result may be the library's text and not the tool's. */
    mayHaveOurResult: hasEdit || hasFailure
  }
})

export const pinKeyOf = (message: Message): string | undefined => {
  const { kind, mark } = factsOf(message)
  return kind === "pin" && typeof mark.key === "string" ? mark.key : undefined
}

/** Whether a mark has a checkpoint, an archive's id or a saved warning, none of which belongs in a context. */
export const isOfTranscript = ({ archive, checkpoint, warning }: Mark): boolean =>
  (archive ?? checkpoint ?? warning) !== undefined

/** Whether a mark has a count or a model's name. */
export const isOfResponse = ({ anchor, doubted, model }: Mark): boolean => (anchor ?? doubted ?? model) !== undefined

/** A length that needs no tokenizer and survives storage. A system message has none. */
export const charsOfMessage = (message: Message): number => factsOf(message).chars

/** Equal for messages that read the same, and seldom for others. It is cheap, since it hashes only their ends. */
export const sampleOf: (message: Message) => string = memo((message) => {
  const last = partsOf(message).at(-1)
  const text = last === undefined ? String(message.content) : textOfPart(last)
  return hashOf(`${charsOfMessage(message)} ${last && "id" in last && last.id} ${text.slice(0, 32)} ${text.slice(-32)}`)
})
