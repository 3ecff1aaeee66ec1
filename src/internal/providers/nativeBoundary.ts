import { memo } from "../base/memo.js"
import { factsOfAll, systemIn } from "../history/historyFacts.js"
import { markOf } from "../history/marks.js"
import { type Message, type Messages, partsOf, replaceParts, textOfMessage, withParts } from "../history/parts.js"
import { currentPins } from "../history/pins.js"
import { isClientCall } from "../history/steps.js"
import { attach, detach, nativeBlockOf, withCarried } from "./nativeBlocks.js"

/**
 * The index of the native compaction block before which `provider` reads nothing, or 0. With no provider named, it is
 * the one that wrote the newest response.
 */
export const boundaryOf = (messages: Messages, provider: string | undefined): number => {
  const { boundaries, modelAt } = factsOfAll(messages)
  if (boundaries === undefined) return 0
  const reader = provider ?? (modelAt < 0 ? undefined : markOf(messages[modelAt]!).provider)
  if (reader === undefined) return Math.max(0, ...Object.values(boundaries))
  return Object.hasOwn(boundaries, reader) ? boundaries[reader]! : 0
}

/** A block also stands for what its own message said before it, except calls, whose results come later. */
const fromBlockOn = memo((message: Message): Message => {
  const parts = partsOf(message)
  const block = parts.findLastIndex((part) => nativeBlockOf(part) !== undefined)
  if (block <= 0) return message
  return withParts(message, [parts[block]!, ...parts.slice(0, block).filter(isClientCall), ...parts.slice(block + 1)])
})

/** What the model can still see. Our own compactions have already removed what lay before their summary. */
export const visible = (messages: Messages, provider: string | undefined): Messages => {
  const boundary = boundaryOf(messages, provider)
  if (boundary === 0) return messages
  const before = messages.slice(0, boundary)
  let end = boundary + 1
  while (messages[end]?.role === "tool") end++
  const step = [fromBlockOn(messages[boundary]!), ...messages.slice(boundary + 1, end)]
  return [...systemIn(before), ...step, ...currentPins(before), ...messages.slice(end)]
}

/**
 * Attaches to each provider's newest block the pins that lie before it. A transform sees only a request's body, where
 * a pin is ordinary text, so this is how it knows what to send again. Returns the same array if nothing changes.
 */
export const carryPins = (messages: Messages): Messages => {
  const edits = Object.entries(factsOfAll(messages).boundaries ?? {}).flatMap(([provider, at]) => {
    const parts = partsOf(messages[at]!)
    const index = parts.findLastIndex((part) => nativeBlockOf(part)?.provider === provider)
    if (index < 0) return []
    const native = nativeBlockOf(parts[index]!)!
    const pins = currentPins(messages.slice(0, at)).map(textOfMessage)
    if (JSON.stringify(pins) === JSON.stringify(detach(native.json).pins)) return []
    const carried = attach(native.json, { pins, endsReply: index === parts.length - 1 })
    return [{ at, index, part: withCarried(parts[index]!, native.provider, carried) }]
  })
  return replaceParts(messages, edits)
}
