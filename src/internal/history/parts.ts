import * as Prompt from "@effect/ai/Prompt"
import { isBlank, oneLine, textOf } from "../base/text.js"

export type Message = Prompt.Message
export type Messages = ReadonlyArray<Message>
export type Part = Prompt.Part

const NO_PARTS: ReadonlyArray<Part> = []

export const partsOf = (message: Message): ReadonlyArray<Part> => {
  const content = message.content
  return typeof content === "string" ? NO_PARTS : content
}

export const withParts = <M extends Message>(message: M, content: ReadonlyArray<Part>): M => ({ ...message, content })

export const userText = (text: string): Prompt.UserMessage =>
  Prompt.makeMessage("user", { content: [Prompt.makePart("text", { text })] })

/** The same `Prompt` when the messages are its own, so that callers can tell that nothing changed. */
export const promptWith = (prompt: Prompt.Prompt, messages: Messages): Prompt.Prompt =>
  messages === prompt.content ? prompt : Prompt.fromMessages(messages)

/** On Effect 4 a result may have parts that the model reads in place of `result`. */
export const modelOutputOf = (part: object): ReadonlyArray<Part> | undefined =>
  (part as { readonly modelOutput?: ReadonlyArray<Part> }).modelOutput

export const isBlankText = (part: Part): boolean => part.type === "text" && isBlank(part.text)

export const holdsFile = (part: Part): boolean =>
  part.type === "file" || (modelOutputOf(part)?.some(holdsFile) ?? false)

/** The text that a part puts before the model. A file has none, and an unknown part is all text. */
export const textOfPart = (part: Part): string => {
  const type = part.type
  if (type === "text" || type === "reasoning") return (part as Prompt.TextPart).text
  if (type === "tool-call") return textOf((part as Prompt.ToolCallPart).params)
  if (type !== "tool-result") return type === "file" ? "" : textOf(part)
  return modelOutputOf(part)?.map(textOfPart).join("\n") ?? textOf((part as Prompt.ToolResultPart).result)
}

export const textOfMessage = (message: Message): string =>
  message.role === "system"
    ? message.content
    : partsOf(message)
        .flatMap((part) => (part.type === "text" ? [part.text] : []))
        .join("\n")

/** A result that now reads as `text`, with its id, name and failure flag. */
export const withResult = (part: Prompt.ToolResultPart, text: string): Prompt.ToolResultPart => {
  const edited: Prompt.ToolResultPart & { modelOutput?: unknown } = { ...part, result: text }
  delete edited.modelOutput
  return edited
}

/** A part and where it stands: `at` is the message's index, and `index` the part's within it. */
export interface Placed<P extends Part = Part> {
  readonly at: number
  readonly index: number
  readonly part: P
}

/** Puts each part at its place. Other messages keep their identity, and with no edits so does the array. */
export const replaceParts = (messages: Messages, edits: ReadonlyArray<Placed>): Messages => {
  if (edits.length === 0) return messages
  const edited = messages.slice()
  for (const { at, index, part } of edits) {
    const original = messages[at]!
    if (edited[at] === original) edited[at] = withParts(original, partsOf(original).slice())
    const parts = partsOf(edited[at]!) as Array<Part>
    parts[index] = part
  }
  return edited
}

/** Maps each message to itself, a replacement or nothing. Returns the same array when nothing changed. */
export const editMessages = (
  messages: Messages,
  f: (message: Message, at: number) => Message | undefined
): Messages => {
  let edited: Array<Message> | undefined
  messages.forEach((message, at) => {
    const next = f(message, at)
    if (next !== message) edited ??= messages.slice(0, at)
    if (next !== undefined) edited?.push(next)
  })
  return edited ?? messages
}

/** Keeps some of a message's parts. A message left with none is no message. */
export const filterParts = (message: Message, keep: (part: Part, index: number) => boolean): Message | undefined => {
  const parts = partsOf(message)
  if (parts.every(keep)) return message
  const kept = parts.filter(keep)
  return kept.length === 0 ? undefined : withParts(message, kept)
}

/** A text, a call or a result that now reads as `text`. A call's arguments become `{ _clamped: text }`. */
export const withText = (part: Part, text: string): Part => {
  if (part.type === "tool-result") return withResult(part, text)
  return (part.type === "tool-call" ? { ...part, params: { _clamped: text } } : { ...part, text }) as Part
}

/** The index of the first message after the leading system messages. */
export const bodyStart = (messages: Messages): number => {
  const at = messages.findIndex(({ role }) => role !== "system")
  return at < 0 ? messages.length : at
}

/** The same message if no part changes. */
export const mapParts = (message: Message, f: (part: Part) => Part): Message => {
  const parts = partsOf(message)
  const mapped = parts.map(f)
  return mapped.every((part, index) => part === parts[index]) ? message : withParts(message, mapped)
}

/** Adds providers' options, field by field. Those that it has already win. */
export const withOptions = <A extends Message | Part>(self: A, added: object): A => {
  const options: Record<string, unknown> = { ...added, ...self.options }
  for (const [name, fields] of Object.entries(added)) options[name] = { ...fields, ...(options[name] as object) }
  return { ...self, options }
}

/** A file's name and type, on one line. */
export const nameOfFile = ({ fileName, mediaType }: Prompt.FilePart): string =>
  oneLine([fileName, mediaType].filter(Boolean).join(", "), 100)
