import { sameContent, sharedPrefix, sharedSuffix } from "../history/equal.js"
import { withMark } from "../history/marks.js"
import { factsOf } from "../history/messageFacts.js"
import {
  editMessages,
  filterParts,
  mapParts,
  type Message,
  type Messages,
  type Part,
  partsOf,
  withParts
} from "../history/parts.js"
import { isClientCall, unseenFrom } from "../history/steps.js"
import { nativeBlockOf, optionsFor, reasoningDetailsOf, thinkingOf } from "./nativeBlocks.js"

/** Gemini's signatures come through OpenRouter in the same field, and hold after an edit. */
const hasClaudeDetails = (part: Part): boolean =>
  reasoningDetailsOf(part).some(({ format, signature }) =>
    typeof format === "string" && format !== "unknown" ? format.startsWith("anthropic") : Boolean(signature)
  )

const withoutClaudeDetails = (part: Part): Part => {
  if (!hasClaudeDetails(part)) return part
  const { openrouter: _, ...options } = part.options
  return { ...part, options } as Part
}

/** Claude's thinking, whose signature covers the system prompt, the tools and every earlier message. */
const isSignedThinking = (part: Part): boolean =>
  part.type === "reasoning" &&
  (thinkingOf(part) !== undefined || optionsFor(part, "bedrock") !== undefined || hasClaudeDetails(part)) &&
  nativeBlockOf(part) === undefined

export const hasSignedThinking = (message: Message): boolean =>
  factsOf(message).hasOptions && partsOf(message).some((part) => isSignedThinking(part) || hasClaudeDetails(part))

const hasItemId = (part: Part): boolean =>
  optionsFor(part, "openai")?.itemId !== undefined && nativeBlockOf(part) === undefined

/** Reasoning that the provider expands, so that its text says little about the room it takes. */
export const isOpaqueReasoning = (part: Part): boolean =>
  part.type === "reasoning" && (isSignedThinking(part) || hasItemId(part))

/**
 * On OpenAI a reasoning item and the items after it need each other, and an id stands for the item as first written.
 * Without ids the client sends plain content and no reasoning, which is always accepted.
 */
export const unlinkItems = (message: Message): Message => {
  const parts = partsOf(message)
  if (!parts.some(hasItemId)) return message
  const unlink = (part: Part): Part => {
    const { encryptedContent: _, itemId: __, ...rest } = optionsFor(part, "openai")!
    const { openai: ___, ...others } = part.options
    return { ...part, options: Object.keys(rest).length > 0 ? { ...others, openai: rest } : others } as Part
  }
  return withParts(
    message,
    parts.map((part) => (hasItemId(part) ? unlink(part) : part))
  )
}

/** Whether a response's items can be sent back by id, whether or not OpenAI stored them. */
export const canReplayItems = (message: Message): boolean => {
  const linked = partsOf(message).filter(hasItemId)
  const reasoning = linked.filter((part) => part.type === "reasoning")
  const ids = linked.filter((part) => part.type !== "reasoning").map((part) => optionsFor(part, "openai")!.itemId)
  return (
    reasoning.length > 0 &&
    reasoning.every((part) => typeof optionsFor(part, "openai")!.encryptedContent === "string") &&
    linked.at(-1)!.type !== "reasoning" &&
    new Set(ids).size === ids.length &&
    // The client does not send a provider's own calls back, which would strand the reasoning before them.
    partsOf(message).every((part) => part.type !== "tool-call" || isClientCall(part))
  )
}

/** Removes signed thinking from message `from` on. */
export const withoutThinking = (messages: Messages, from = 0): Messages =>
  editMessages(messages, (message, at) => {
    if (at < from) return message
    const kept = filterParts(message, (part) => !isSignedThinking(part))
    return kept && mapParts(kept, withoutClaudeDetails)
  })

/** Removes a message's native compaction blocks, so that the provider reads the history before it again. */
export const withoutNativeBlocks = (message: Message): Message | undefined => {
  const kept = filterParts(message, (part) => nativeBlockOf(part) === undefined)
  return kept === message || kept === undefined ? kept : withMark(kept, { boundary: undefined, anchor: undefined })
}

export const countThinking = (messages: Messages): number =>
  messages.reduce((sum, message) => sum + partsOf(message).filter(isSignedThinking).length, 0)

/** Makes the reasoning that an edit kept valid again, and says how many thinking blocks that cost. */
export const removeStaleReasoning = (before: Messages, after: Messages): { messages: Messages; removed: number } => {
  let untouched: ReadonlySet<unknown> | undefined
  const editEnd = after.length - sharedSuffix(before, after)
  const unlinked = editMessages(after, (message, at) => {
    if (at >= editEnd || message.role !== "assistant" || !partsOf(message).some(hasItemId)) return message
    untouched ??= new Set(before.map((original) => original.content))
    return untouched.has(message.content) ? message : unlinkItems(message)
  })

  const changedAt = sharedPrefix(before, after, sameContent)
  if (unlinked.findLastIndex(hasSignedThinking) < changedAt) return { messages: unlinked, removed: 0 }
  // A turn whose call is being answered may lose its thinking only if all thinking goes.
  const answering = unlinked[unseenFrom(unlinked)]?.role === "tool"
  const messages = withoutThinking(unlinked, answering ? 0 : changedAt)
  return { messages, removed: countThinking(unlinked) - countThinking(messages) }
}
