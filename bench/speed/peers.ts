/** The same conversation in each peer's format, and a counter for it that counts each message once. */
import { AIMessage, type BaseMessage, HumanMessage, ToolMessage } from "@langchain/core/messages"
import { Message, TextBlock, ToolResultBlock, ToolUseBlock } from "@strands-agents/sdk"
import type { ModelMessage } from "ai"
import { type Count, type Line, tokensOf } from "./script.js"

/** What a peer's message is counted from, and its count. It is a field, since that is faster than a `WeakMap`. */
interface Memo {
  readonly line: Line
  tokens: number
}

const withMemo = <M extends object>(message: M, line: Line): M => Object.assign(message, { line, tokens: -1 })

const tokensIn = (memo: Memo, count: Count): number =>
  memo.tokens < 0 ? (memo.tokens = tokensOf(memo.line, count)) : memo.tokens

export const aiMessage = (line: Line): ModelMessage => {
  const { text } = line
  if (line.role === "result") {
    const output = { type: "text", value: text } as const
    return withMemo(
      { role: "tool", content: [{ type: "tool-result", toolCallId: line.id, toolName: "read", output }] },
      line
    )
  }
  if (line.role !== "call") {
    return withMemo({ role: line.role === "user" ? "user" : "assistant", content: [{ type: "text", text }] }, line)
  }
  const call = { type: "tool-call", toolCallId: line.id, toolName: "read", input: line.params } as const
  return withMemo({ role: "assistant", content: [{ type: "text", text }, call] }, line)
}

export const langChainMessage = (line: Line): BaseMessage => {
  const fields = { content: line.text, id: crypto.randomUUID(), response_metadata: withMemo({}, line) }
  if (line.role === "result") return new ToolMessage({ ...fields, name: "read", tool_call_id: line.id })
  if (line.role === "call")
    return new AIMessage({ ...fields, tool_calls: [{ id: line.id, name: "read", args: line.params }] })
  return line.role === "user" ? new HumanMessage(fields) : new AIMessage(fields)
}

export const strandsMessage = (line: Line, inputTokens?: number): Message => {
  const text = new TextBlock(line.text)
  const content =
    line.role === "result"
      ? [new ToolResultBlock({ toolUseId: line.id, status: "success", content: [text] })]
      : line.role === "call"
        ? [text, new ToolUseBlock({ toolUseId: line.id, name: "read", input: line.params })]
        : [text]
  const role = line.role === "user" || line.role === "result" ? "user" : "assistant"
  const usage = inputTokens && role === "assistant" && { inputTokens, outputTokens: 60, totalTokens: inputTokens + 60 }
  return withMemo(new Message({ role, content, ...(usage && { metadata: { usage } }) }), line)
}

/** For `ai` and Strands. */
export const memoCounter =
  (count: Count) =>
  (messages: ReadonlyArray<object>): number => {
    let sum = 0
    for (const message of messages) sum += tokensIn(message as Memo, count)
    return sum
  }

/** LangChain copies messages before it counts them, so its memo is in the metadata, which the copies share. */
export const langChainCounter =
  (count: Count) =>
  (messages: ReadonlyArray<BaseMessage>): number => {
    let sum = 0
    for (const { content, response_metadata: memo } of messages) {
      sum +=
        "line" in memo && content !== "[cleared]" ? tokensIn(memo as unknown as Memo, count) : count(content as string)
    }
    return sum
  }
