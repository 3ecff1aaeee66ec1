/** The AI SDK's `UIMessage`, in which one assistant message holds every step of a turn, each call with its result. */
import { objectOf } from "../../internal/base/json.js"
import { aiSdk } from "./aiSdk.js"
import type { Conversation, Format } from "./Conversation.js"
import { type Block, blocksOf, isBlock, isList, type Json } from "./shapes.js"

/** Sources and an app's own data are shown to the user, and not to the model. */
const isForDisplay = ({ type }: Block): boolean => /^(?:source$|source-|data-)/.test(type)

/** A tool's part with its name, also from the form that it had before version 5. */
const toolOf = (part: Block): Json | undefined => {
  if (part.type === "dynamic-tool") return part
  if (!part.type.startsWith("tool-")) return undefined
  if (!("toolInvocation" in part)) return { ...part, toolName: part.type.slice("tool-".length) }
  const { args: input, result: output, state, ...ids } = objectOf(part.toolInvocation)
  return { ...ids, input, output, state: state === "result" ? "output-available" : state }
}

const outputOf = ({ approval, errorText, output, state }: Json): Json | undefined => {
  if (state === "output-available") return { type: typeof output === "string" ? "text" : "json", value: output ?? null }
  if (state === "output-error") return { type: "error-text", value: errorText ?? "" }
  const { approved, reason } = objectOf(approval)
  return state === "output-denied" || approved === false ? { type: "error-text", value: reason ?? "Denied" } : undefined
}

const contentOf = (part: Block): Json => {
  const { providerMetadata: providerOptions, type } = part
  if (type === "text" || type === "reasoning") return { type, text: part.text ?? part.reasoning, providerOptions }
  if (type !== "file" && type !== "reasoning-file") return part
  const { filename, mediaType = part.mimeType, providerReference, url = part.data } = part
  return { type, data: providerReference ?? url, mediaType, filename, providerOptions }
}

const readReply = (parts: ReadonlyArray<Block>, conversation: Conversation): void => {
  const reply: Array<Json> = []
  const results: Array<Json> = []
  const endStep = (): void => {
    if (reply.length > 0) aiSdk.read({ role: "assistant", content: reply.splice(0) }, conversation)
    if (results.length > 0) aiSdk.read({ role: "tool", content: results.splice(0) }, conversation)
  }
  for (const part of parts) {
    const tool = toolOf(part)
    if (part.type === "step-start" || part.type === "steering-message") {
      endStep()
      if (part.type === "steering-message") read({ role: "user", parts: part.parts }, conversation)
    } else if (tool === undefined) {
      reply.push(contentOf(part))
    } else if (tool.state !== "input-streaming") {
      const { callProviderMetadata: providerOptions, providerExecuted, toolCallId, toolName } = tool
      const input = tool.input ?? tool.rawInput
      reply.push({ type: "tool-call", toolCallId, toolName, input, providerExecuted, providerOptions })
      const output = outputOf(tool)
      const place = providerExecuted === true ? reply : results
      if (output !== undefined) place.push({ type: "tool-result", toolCallId, toolName, output })
    }
  }
  endStep()
}

const read = (item: Json, conversation: Conversation): void => {
  const { role } = item
  if (!isList(item.parts)) return aiSdk.read(item, conversation)
  const parts = blocksOf(item.parts).filter((part) => !isForDisplay(part))
  if (role === "assistant") return readReply(parts, conversation)
  const content = role === "system" ? parts.map(({ text }) => text).join("") : parts.map(contentOf)
  aiSdk.read({ role, content }, conversation)
}

export const aiSdkUi: Format = {
  name: "ai-sdk-ui",
  recognises: (item) => "role" in item && isList(item.parts) && item.parts.some(isBlock),
  read
}
