/**
 * How a wrapper gives native compaction blocks to a client's transform.
 *
 * A client without the transform would send a carrier as if it were reasoning, and nothing shows beforehand whether it
 * has one. So the prompt goes without carriers, and the blocks go in the `Context`, where only a transform looks.
 */
import * as Context from "effect/Context"
import { reference } from "#compat"
import type { Json } from "../base/json.js"
import { memo } from "../base/memo.js"
import { factsOfAll } from "../history/historyFacts.js"
import { filterParts, type Message, type Messages, type Part, partsOf, withParts } from "../history/parts.js"
import type { Reported } from "../upstream/types.js"
import { nativeBlockOf, type NativeProvider, optionsFor } from "./nativeBlocks.js"

/** Takes usage that the provider bills and that the response's own figures leave out. */
export type Bill = (usage: Reported, isSummary: boolean) => void

/** A part of a conversation, in terms that read the same in a `Prompt` and in a request's body. */
export interface Piece {
  readonly kind: "user" | "reply" | "call" | "result" | "reasoning" | "file" | "other"
  /** The trimmed text, or the id of a call or an item, or nothing. */
  readonly key: string
}

/** What a transform gets for a request that a wrapper made. */
export interface Handed {
  /** The provider's newest block, and the number of the request's pieces that come before it. */
  readonly block: { readonly json: Json; readonly at: number } | undefined
  readonly bill: Bill
}

type Exchange = (provider: NativeProvider, request: ReadonlyArray<Piece>) => Handed

const NOTHING: Handed = { block: undefined, bill: () => {} }

export const Exchange = reference<Exchange>("effect-compaction/Exchange", () => () => NOTHING)

const pieceOf = (part: Part, role: Message["role"]): Piece => {
  switch (part.type) {
    case "text":
      return { kind: role === "user" ? "user" : "reply", key: part.text.trim() }
    case "tool-call":
      return { kind: "call", key: part.id }
    case "tool-result":
      return { kind: "result", key: part.id }
    case "reasoning":
      return { kind: "reasoning", key: String(optionsFor(part, "openai")?.itemId ?? "") }
    default:
      return { kind: part.type === "file" ? "file" : "other", key: "" }
  }
}

/** Clients leave out foreign reasoning, some files and a provider's own tools. They send all else. */
const isAlwaysSent = (part: Part, role: Message["role"]): boolean =>
  part.type === "text"
    ? part.text.trim() !== ""
    : part.type === "tool-call"
      ? !part.providerExecuted
      : part.type === "tool-result" && role === "tool"

const isSame = (a: Piece, b: Piece | undefined): boolean => a.kind === b?.kind && a.key === b.key

/**
 * Walks `messages` and a request side by side, and gives `undefined` if the request is another conversation. It may
 * have more on the user's side, such as a warning that an inner wrapper added, but no reply of its own.
 */
const align = (messages: Messages, provider: NativeProvider, request: ReadonlyArray<Piece>) => {
  let block: Handed["block"]
  let at = 0
  const canPass = (): boolean => at < request.length && request[at]!.kind !== "reply"
  for (const message of messages) {
    for (const part of partsOf(message)) {
      const native = nativeBlockOf(part)
      if (native?.provider === provider) block = { json: native.json, at }
      if (native !== undefined) continue
      const piece = pieceOf(part, message.role)
      const isNeeded = isAlwaysSent(part, message.role)
      if (isNeeded) while (!isSame(piece, request[at]) && canPass()) at++
      if (isSame(piece, request[at])) at++
      else if (isNeeded) return undefined
    }
  }
  return request.slice(at).some(({ kind }) => kind === "reply" || kind === "call") ? undefined : { block }
}

const isBlock = (part: Part): boolean => nativeBlockOf(part) !== undefined

const holdsBlock = memo((message: Message) => message.role === "assistant" && partsOf(message).some(isBlock))

/** Whether a context has a native block, which travels in a part's options. */
export const hasBlocks = (messages: Messages): boolean =>
  factsOfAll(messages).withOptions.some((at) => holdsBlock(messages[at]!))

/** A message that held only a block goes, and the user messages on either side of it become one. */
export const withoutBlocks = (messages: Messages): Messages => {
  const kept: Array<Message> = []
  let isAfterGap = false
  for (const message of messages) {
    const rest = filterParts(message, (part) => !isBlock(part))
    const joins = isAfterGap && rest?.role === "user" && kept.at(-1)?.role === "user"
    if (rest !== undefined) kept.push(joins ? withParts(rest, [...partsOf(kept.pop()!), ...partsOf(rest)]) : rest)
    isAfterGap = rest === undefined
  }
  return kept
}

/**
 * The context in which to make one model call with these messages.
 *
 * Calls that tool handlers make inherit that context. So the blocks and the bill belong to the first request that holds
 * these messages, and to repeats of it. A wrapper around this one is asked too, and decides in the same way.
 */
export const handOverBlocks = (
  messages: Messages,
  context: Context.Context<never>,
  bill: Bill
): Context.Context<never> => {
  const askOuter = Context.get(context, Exchange)
  let first: ReadonlyArray<Piece> | undefined
  const exchange: Exchange = (provider, request) => {
    const outer = askOuter(provider, request)
    const isOther = first && (first.length !== request.length || first.some((piece, at) => !isSame(piece, request[at])))
    const own = isOther ? undefined : align(messages, provider, request)
    if (own === undefined) return outer
    first = request
    return {
      block: (outer.block?.at ?? -1) > (own.block?.at ?? -1) ? outer.block : own.block,
      bill: (...call) => {
        bill(...call)
        outer.bill(...call)
      }
    }
  }
  return Context.add(context, Exchange, exchange)
}
