/** Adds a model call to the totals of every enclosing `RunUsage` scope and conversation, and tells their listeners. */
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import { reference } from "#compat"
import { addCall, Scopes, type UsageTracker } from "../measure/UsageTracker.js"
import { priceList } from "../providers/prices.js"
import type { Reported } from "../upstream/types.js"
import { type CallUsageEvent, publish, type Sink, sinksIn } from "./event.js"

/** A conversation that calls are charged to. */
export interface Payer {
  readonly tracker: UsageTracker
  /** Set once anyone has subscribed. */
  sink?: Sink | undefined
}

/** The conversations that wait on the current effect, innermost first: a sub-agent, then the chat whose tool runs it. */
export const Payers = reference<ReadonlyArray<Payer>>("effect-compaction/Payers", () => [])

const PriceList = reference("effect-compaction/PriceList", priceList)

/** Where a call is made: the context holds the enclosing scopes, conversations and listeners. */
export interface Audience {
  readonly context: Context.Context<never>
  readonly conversation?: Payer | undefined
}

export const payersOf = ({ context, conversation }: Audience): ReadonlyArray<Payer> => [
  ...new Set([...(conversation ? [conversation] : []), ...Context.get(context, Payers)])
]

/** Each tracker once. The first is that of the innermost scope, or with none the conversation's own. */
export const trackersOf = (audience: Audience): ReadonlyArray<UsageTracker> => [
  ...new Set([...Context.get(audience.context, Scopes), ...payersOf(audience).map(({ tracker }) => tracker)])
]

interface Call {
  /** The names that the model goes by, the most exact first. */
  readonly models: ReadonlyArray<string | undefined>
  readonly isSummary: boolean
  readonly usage: Reported
  /** Whether what it writes to the cache stays for an hour, which costs more. */
  readonly cachesForAnHour?: boolean | undefined
}

/** Adds a call to the totals, and gives its event. */
export const recordCall = (audience: Audience, { cachesForAnHour, isSummary, models, usage }: Call): CallUsageEvent => {
  const tokens = {
    inputTokens: usage.input ?? 0,
    outputTokens: usage.output ?? 0,
    cachedTokens: usage.cached ?? 0,
    cacheWriteTokens: usage.cacheWrite ?? 0
  }
  const names = models.filter((name) => name !== undefined)
  const priceOf = Context.get(audience.context, PriceList)
  const price = names.reduce<number | undefined>(
    (found, name) => found ?? priceOf(name, tokens, cachesForAnHour),
    undefined
  )
  addCall(trackersOf(audience), { ...tokens, price })
  return { _tag: "Usage", model: names[0], isSummary, ...tokens, price }
}

export const publishCall = (audience: Audience, event: CallUsageEvent): Effect.Effect<void> =>
  publish([...payersOf(audience).flatMap(({ sink }) => sink ?? []), ...sinksIn(audience.context)], () => event)
