/** Finds the messages in a parsed value, and hands each to the reader of its format. */
import type { Work } from "../../internal/base/yielding.js"
import type { Transcript } from "../Transcript.js"
import { TranscriptError } from "../TranscriptError.js"
import { aiSdk } from "./aiSdk.js"
import { aiSdkUi } from "./aiSdkUi.js"
import { anthropicMessages } from "./anthropicMessages.js"
import { claudeCodeLog } from "./claudeCodeSession.js"
import { codexLog } from "./codexSession.js"
import { Conversation, type Format } from "./Conversation.js"
import { effectChat } from "./effectChat.js"
import { recordResponse } from "./message.js"
import { openAiChat } from "./openAiChat.js"
import { openAiResponses } from "./openAiResponses.js"
import type { Parsed } from "./parseJson.js"
import { commonBlock } from "./parts.js"
import { pi, piLog } from "./pi.js"
import { pydanticAi } from "./pydanticAi.js"
import { firstOf, some } from "./runReader.js"
import { type Entry, isFromSubAgent, type Log } from "./sessionFile.js"
import { blocksOf, isAbsent, isList, isObject, type Json, Malformed } from "./shapes.js"
import { timeOf } from "./timestamp.js"

/** The first to recognise an item reads it. Formats share some block types, so the most distinctive come first. */
const formats: ReadonlyArray<Format> = [
  pydanticAi,
  aiSdkUi,
  pi,
  openAiChat,
  aiSdk,
  effectChat,
  openAiResponses,
  anthropicMessages
]
const logs: ReadonlyArray<Log> = [claudeCodeLog, codexLog, piLog]

const formatOf = (item: unknown): Format | undefined =>
  isObject(item) ? formats.find((format) => format.recognises(item)) : undefined

/** The items of a whole API response. Of several choices, a conversation goes on with the first. */
const responseItems = (value: Json): ReadonlyArray<unknown> | undefined => {
  if ("role" in value || "call_id" in value) return undefined
  if (isList(value.choices) && isObject(value.choices[0])) return [value.choices[0].message]
  return isList(value.output) && !("type" in value) ? value.output : undefined
}

const isMessage = (value: unknown): boolean =>
  isObject(value) && ("role" in value || responseItems(value) !== undefined || formatOf(value) !== undefined)

interface Body {
  readonly items: ReadonlyArray<unknown>
  /** The format that the body's own fields point to. */
  readonly format: Format | undefined
}

const bodyOf = (value: unknown): Body | undefined => {
  if (!isObject(value) || "role" in value || "call_id" in value) return undefined
  const { content, input, messages } = value
  // A log may store the response in the same object as its request.
  const reply = responseItems(value) === undefined ? [] : [{ ...value, input: null, messages: null }]
  if (isList(messages)) {
    const isAnthropic = !isAbsent(value.system) || ("max_tokens" in value && /^claude/.test(modelOf(value) ?? ""))
    return { items: [...messages, ...reply], format: isAnthropic ? anthropicMessages : undefined }
  }
  if (isList(input)) return { items: [...input, ...reply], format: openAiResponses }
  if (typeof input === "string" && ("model" in value || "instructions" in value)) {
    return { items: [{ role: "user", content: input }, ...reply], format: openAiResponses }
  }
  return isList(content) && !("type" in value) ? { items: content, format: effectChat } : undefined
}

const modelOf = (body: Json): string | undefined => (typeof body.model === "string" ? body.model : undefined)

const wrapped = (line: Json): Json | undefined =>
  isObject(line.message) && !("role" in line && "content" in line) ? line.message : undefined

/** The program whose session file has this line, if it shows one. */
export const logOf = (line: unknown): Log | undefined =>
  isObject(line) ? logs.find((log) => log.recognises(line)) : undefined

/** The items of a file that is no known program's session. If its lines wrap messages, other lines are bookkeeping. */
function* entriesOf(items: ReadonlyArray<unknown>): Work<ReadonlyArray<Entry>> {
  const wrapsMessage = (line: unknown): line is Json => isObject(line) && isMessage(wrapped(line))
  const isLog = yield* some(items, wrapsMessage)
  const hasMainAgent = isLog && (yield* some(items, (line) => wrapsMessage(line) && !isFromSubAgent(line)))
  const entries: Array<Entry> = []
  for (const [index, line] of items.entries()) {
    if (!isLog || !isObject(line) || isMessage(line)) entries.push({ index, item: line })
    else if (wrapped(line) !== undefined && !(hasMainAgent && isFromSubAgent(line))) {
      entries.push({ index, item: wrapped(line), wrapper: line })
    }
    yield
  }
  return entries
}

/** An item that shows its own format is read in that format, so a run that changed provider loses nothing. */
const readItem = (item: unknown, fallback: Format, conversation: Conversation): void => {
  if (!isObject(item)) throw new Malformed("it is not an object")
  const format = formatOf(item) ?? fallback
  const millis = (item.role ?? "assistant") === "assistant" ? timeOf(item) : undefined
  conversation.time = millis ?? conversation.time
  format.read(millis === undefined ? item : { ...item, timestamp: undefined }, conversation)
  recordResponse(conversation, item)
}

const readEntry = ({ item, wrapper }: Entry, format: Format, conversation: Conversation): void => {
  const items = isObject(item) ? responseItems(item) : undefined
  conversation.time = wrapper && timeOf(wrapper)
  if (isObject(item) && items !== undefined) {
    conversation.time ??= timeOf(item)
    conversation.endReply()
    for (const output of items) readItem(output, "output" in item ? openAiResponses : openAiChat, conversation)
    recordResponse(conversation, item)
  } else {
    readItem(item, format, conversation)
  }
  if (wrapper !== undefined) recordResponse(conversation, wrapper)
}

const formatIn = ({ item }: Entry): Format | undefined =>
  ((isObject(item) ? responseItems(item) : undefined) ?? [item]).map(formatOf).find((format) => format !== undefined)

const isConversation = (item: unknown): boolean => (isList(item) ? item : bodyOf(item)?.items)?.some(isMessage) ?? false

/** Says where a `Malformed` was thrown. Any other error is returned as it is. */
const located = (error: unknown, place: string): unknown =>
  error instanceof Malformed
    ? new TranscriptError({ reason: "MalformedMessage", message: `malformed ${place}: ${error.message}` })
    : error

const notTranscript = (cause: string): TranscriptError =>
  new TranscriptError({ reason: "NotTranscript", message: `not a transcript: ${cause}` })

export function* read({ lines, value, warnings = [] }: Parsed): Work<Transcript> {
  const body = bodyOf(value)
  const request: Json = body !== undefined && isObject(value) ? value : {}
  const items = body?.items ?? (isList(value) ? value : [value])
  const log = yield* firstOf(items, logOf)
  const entries = yield* log === undefined
    ? entriesOf(items)
    : log.entries(items.flatMap((line, index) => (isObject(line) ? [{ index, line }] : [])))

  const nested = yield* firstOf(entries, (entry) => (isConversation(entry.item) ? entry : undefined))
  if (nested !== undefined) {
    const place = lines === undefined ? `element ${nested.index + 1}` : `line ${lines[nested.index]}`
    throw notTranscript(`${place} is a whole conversation; save each one as a file of its own`)
  }
  if (entries.length > 0 && !(yield* some(entries, ({ item }) => isMessage(item)))) {
    throw notTranscript(`expected messages with a "role", alone or in a list under "messages", "input" or "content"`)
  }

  const stated = log?.format ?? ("messages" in request ? undefined : body?.format)
  const format = stated ?? (yield* firstOf(entries, formatIn)) ?? body?.format ?? openAiChat
  const conversation = new Conversation()
  for (const key of ["system", "instructions"]) {
    try {
      conversation.system(blocksOf(request[key]).flatMap((block) => commonBlock(block)))
    } catch (error) {
      throw located(error, `"${key}"`)
    }
  }
  for (const entry of entries) {
    try {
      readEntry(entry, format, conversation)
    } catch (error) {
      throw located(error, lines === undefined ? `message ${entry.index + 1}` : `message on line ${lines[entry.index]}`)
    }
    yield
  }

  const prompt = yield* conversation.toPrompt()
  if (entries.length === 0 || prompt.content.length === 0) {
    throw new TranscriptError({ reason: "Empty", message: "empty: there are no messages" })
  }
  const { model, timestamps, usage } = conversation
  return { format: format.name, prompt, model: modelOf(request) ?? model, usage, timestamps, warnings }
}
