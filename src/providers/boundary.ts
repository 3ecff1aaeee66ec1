import { isRecord, kindOf, markOf, partMarkOf, withMark, withPartMark } from "../history/marks.js"
import { outlineOf } from "../history/outline.js"
import { editMessages, type Message, type Messages, partsOf, withParts } from "../history/parts.js"
import { withoutNativeBlocks } from "./reasoning.js"

/**
 * The index of the native compaction block before which `provider` reads nothing, or 0. With no provider named, it is
 * the one that wrote the newest response.
 */
export const boundaryOf = (messages: Messages, provider: string | undefined): number => {
  const { boundaries, modelAt } = outlineOf(messages)
  const reader = provider ?? (modelAt < 0 ? undefined : markOf(messages[modelAt]!).provider)
  return reader === undefined ? Math.max(0, ...Object.values(boundaries)) : (boundaries[reader] ?? 0)
}

/** What the model can still see. Our own compactions have already removed what lay before their summary. */
export const visible = (messages: Messages, provider: string | undefined): Messages => {
  const boundary = boundaryOf(messages, provider)
  return boundary === 0 ? messages : messages.filter((message, at) => at >= boundary || message.role === "system")
}

/** A client can write any mark. These ones would set the server's idea of size, or name archive entries. */
const distrust = (message: Message): Message => {
  const parts = partsOf(message).map((part) =>
    partMarkOf(part).archive === undefined ? part : withPartMark(part, { archive: undefined })
  )
  const { receipt } = markOf(message)
  return withMark(withParts(message, parts), {
    anchor: undefined,
    limits: undefined,
    model: undefined,
    retry: undefined,
    notes: undefined,
    receipt: receipt && {
      strategy: receipt.strategy,
      messages: receipt.messages,
      tokens: receipt.tokens,
      by: receipt.by
    }
  })
}

/** The server's messages followed by what may be believed of a client's. */
export const mergeFromClient = (server: Messages, client: Messages): Messages => {
  const isWhole = server.every((message) => message.role === "system" || kindOf(message) === "pin")
  const accepted = editMessages(client, (message) => {
    if (message.role === "system") return undefined
    if (isWhole) return distrust(message)
    const kept = isRecord(message) ? undefined : withoutNativeBlocks(message)
    return kept && withMark(distrust(kept), { boundary: undefined })
  })
  return server.concat(accepted)
}
