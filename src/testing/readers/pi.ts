/** The pi coding agent's messages, and its session files: a list in version 1, and since then a tree. */
import * as Schema from "effect/Schema"
import { objectOf } from "../../internal/base/json.js"
import type { Work } from "../../internal/base/yielding.js"
import type { Conversation, Format } from "./Conversation.js"
import { branchTo, type Entry, type Line, type Log, parentsIn } from "./sessionFile.js"
import { addInput, messageFields, recordResponse, requireContent } from "./message.js"
import { callPart, commonBlock, filePart, type Parts, reasoningPart, textParts, toolOutput } from "./parts.js"
import {
  Anything,
  type Block,
  blocksOf,
  hasBlock,
  type Json,
  MaybeBoolean,
  MaybeNumber,
  MaybeString,
  shape
} from "./shapes.js"

const Message = shape("the message", { ...messageFields, timestamp: Anything })
const System = shape("a system message", { ...messageFields, timestamp: Anything, sections: Anything })
const Thinking = shape("a thinking block", { thinking: Schema.String })
const Image = shape("an image", { data: Schema.String, mimeType: Schema.String })
const Call = shape("a tool call", { id: Schema.String, name: Schema.String, arguments: Anything })
const Result = shape("a tool result", { toolCallId: Schema.String, toolName: MaybeString, isError: MaybeBoolean })
const Shell = shape("a shell command", { command: Schema.String, output: MaybeString, exitCode: MaybeNumber })
const Summary = shape("a summary", { summary: Schema.String })
const Usage = shape("its usage", {
  input: MaybeNumber,
  output: MaybeNumber,
  cacheRead: MaybeNumber,
  cacheWrite: MaybeNumber
})

const readBlock = (block: Block): Parts => {
  switch (block.type) {
    case "thinking": {
      const { thinking, unread } = Thinking(block)
      return [reasoningPart(thinking, { unread })]
    }
    case "image": {
      const { data, mimeType, unread } = Image(block)
      return [filePart({ mediaType: mimeType, data }, { unread })]
    }
    case "toolCall": {
      const { arguments: params, id, name, unread } = Call(block)
      return [callPart({ id, name, params: params ?? {} }, { unread })]
    }
    default:
      return commonBlock(block)
  }
}

const readReply = (item: Json, conversation: Conversation): void => {
  // pi logs an unfinished response, runs none of its calls, and never sends it again.
  if (item.stopReason === "aborted" || item.stopReason === "error") return conversation.endReply()
  const { content, unread, usage } = Message(item)
  requireContent(content)
  conversation.assistant(blocksOf(content).flatMap(readBlock), unread)
  const { cacheRead, cacheWrite, input, output } = Usage(usage ?? {})
  const prompt_tokens = (input ?? 0) + (cacheRead ?? 0) + (cacheWrite ?? 0)
  recordResponse(conversation, { usage: { prompt_tokens, completion_tokens: output } })
}

/** The system prompt is `content` and then named `sections`. A later message gives only the sections that changed. */
const readSystem = (item: Json, conversation: Conversation): void => {
  const message = System(item)
  const sections = Object.values(objectOf(message.sections)).filter((text) => typeof text === "string")
  addInput(conversation, message, [
    ...blocksOf(message.content).flatMap(readBlock),
    ...textParts(sections.join("\n\n"))
  ])
}

/** pi sends its own kinds of message in the user's role. */
const read = (item: Json, conversation: Conversation): void => {
  switch (item.role) {
    case "system":
      return readSystem(item, conversation)
    case "assistant":
      return readReply(item, conversation)
    case "toolResult": {
      const { isError, toolCallId: id, toolName: name } = Result(item)
      return conversation.result({ id, name, ...toolOutput(item.content, readBlock), isFailure: isError === true }, {})
    }
    case "bashExecution": {
      const { command, exitCode, output } = Shell(item)
      const text = [`$ ${command}`, output, exitCode && `Exit status ${exitCode}`].filter(Boolean).join("\n")
      return item.excludeFromContext === true ? undefined : conversation.user(textParts(text))
    }
    // Unlike a session file, a list of messages no longer has what its compaction summary replaced.
    case "compactionSummary":
    case "branchSummary":
      return conversation.user(textParts(Summary(item).summary))
    case "custom":
    case "hookMessage":
      return conversation.user(blocksOf(item.content).flatMap(readBlock))
    default: {
      const message = Message(item)
      return addInput(conversation, message, blocksOf(message.content).flatMap(readBlock))
    }
  }
}

const ROLES = /^(?:toolResult|bashExecution|hookMessage|(?:branch|compaction)Summary)$/

export const pi: Format = {
  name: "pi",
  recognises: (item) =>
    (typeof item.role === "string" && ROLES.test(item.role)) ||
    (item.role === "system" && "sections" in item) ||
    ("role" in item && "stopReason" in item && "api" in item) ||
    hasBlock(item, (block) => block.type === "toolCall" || (block.type === "image" && "data" in block)),
  read
}

const messageOf = (line: Json): unknown => {
  if (line.type === "custom_message") return { role: "custom", content: line.content }
  // What the model was told of a branch that the user left is part of the branch that went on.
  if (line.type === "branch_summary" && line.summary) return { role: "branchSummary", summary: line.summary }
  return line.type === "message" ? line.message : undefined
}

function* entries(lines: ReadonlyArray<Line>): Work<ReadonlyArray<Entry>> {
  const parents = yield* parentsIn(lines, "id", ({ parentId }) => (parentId === null ? "root" : [parentId]))
  return [...branchTo(lines.length - 1, parents)].reverse().flatMap((at) => {
    const { index, line } = lines[at]!
    const item = messageOf(line)
    return item === undefined ? [] : [{ index, item, wrapper: line }]
  })
}

export const piLog: Log = {
  format: pi,
  recognises: (line) =>
    (line.type === "session" && "cwd" in line && "id" in line) ||
    (line.type === "message" && "parentId" in line && "message" in line),
  entries
}
