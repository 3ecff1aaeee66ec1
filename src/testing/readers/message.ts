/** What the providers' messages have in common. */
import * as Schema from "effect/Schema"
import type { Conversation } from "./Conversation.js"
import type { Parts } from "./parts.js"
import { Anything, badRole, isAbsent, isBlock, isList, type Json, Malformed, MaybeNumber, shape } from "./shapes.js"

/** `usage` and `model` are read for every format at once, by `recordResponse`. */
export const messageFields = { role: Schema.String, content: Anything, usage: Anything, model: Anything }

/** Adds a user, system or developer message. */
export const addInput = (
  conversation: Conversation,
  message: { readonly role: string; readonly content?: unknown; readonly unread: Json | undefined },
  parts: Parts
): void => {
  const { content, role, unread } = message
  if (role !== "user" && role !== "system" && role !== "developer") throw badRole(role)
  requireContent(content)
  if (role === "user") conversation.user(parts, unread)
  else conversation.system(parts, unread)
}

/** Without this, a format that keeps its text under another key would read as a run of empty messages. */
export const requireContent = (content: unknown): void => {
  if (content === undefined) throw new Malformed(`it has no "content"`)
}

const Usage = shape("its usage", {
  prompt_tokens: MaybeNumber,
  completion_tokens: MaybeNumber,
  input_tokens: MaybeNumber,
  output_tokens: MaybeNumber,
  cache_read_input_tokens: MaybeNumber,
  cache_creation_input_tokens: MaybeNumber,
  iterations: Anything
})

/** Notes the model and usage of `response` against the assistant message in progress. */
export const recordResponse = (conversation: Conversation, response: Json): void => {
  const index = conversation.replyIndex
  if (index === undefined) return
  // Clients log their own notices as responses from a model such as "<synthetic>", with a usage of zero.
  if (typeof response.model === "string" && !response.model.startsWith("<")) conversation.model = response.model
  if (isAbsent(response.usage)) return
  const total = Usage(response.usage)
  // When Anthropic samples more than once for a response, the last pass has the size of the context.
  const passes = isList(total.iterations) ? total.iterations : []
  const lastPass = passes.findLast((pass) => isBlock(pass) && pass.type === "message")
  const usage = lastPass === undefined ? total : Usage(lastPass)
  // Only Anthropic counts the cache apart, and only it uses these names beside `input_tokens`.
  const cached = (usage.cache_read_input_tokens ?? 0) + (usage.cache_creation_input_tokens ?? 0)
  const inputTokens = usage.prompt_tokens ?? (usage.input_tokens ?? 0) + cached
  const outputTokens = total.completion_tokens ?? total.output_tokens ?? 0
  if (inputTokens > 0) conversation.usage.set(index, { inputTokens, outputTokens })
}
