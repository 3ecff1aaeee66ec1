import * as Context from "effect/Context"
import { factsOfAll } from "../history/historyFacts.js"
import { type Mark, markOf, withMark } from "../history/marks.js"
import type { Messages } from "../history/parts.js"
import { sameModel } from "../providers/modelId.js"
import type { Target } from "../providers/rules/Rules.js"
import { destinationOf, modelIn, outputLimitIn } from "../upstream/clientConfig.js"
import { ContextWindowResolver, FallbackWindow, FixedWindow, NamedModel, PriceTiers } from "./windowResolver.js"

/** Input limits that overflows have shown, by model. The empty key stands for a model with no known name. */
export type Limits = Readonly<Record<string, number>>

/** The model that a request goes to, and what it takes. */
export interface Window {
  readonly tokens: number
  readonly resolved: boolean
  /** Whether an overflow showed this figure. */
  readonly learnt: boolean
  readonly model: string | undefined
  /** Whether the caller named the model. Otherwise it is presumed from earlier responses. */
  readonly named: boolean
  readonly provider: string | undefined
  /** From an override, or else from the model's layer once it has answered. */
  readonly outputLimit: number | undefined
  /** The size of a request from which its input costs more, if the price has tiers. */
  readonly priceTier: number | undefined
}

/** What refusals have shown. Each response carries it. */
export type Learnt = Pick<Mark, "limits" | "maxBytes">

/** Read it from a transcript, since a compaction may leave no response in the context. */
export const learntIn = (messages: Messages): Learnt => {
  const newest = messages[factsOfAll(messages).learntAt]
  const { limits, maxBytes } = newest === undefined ? ({} as Mark) : markOf(newest)
  return { limits, maxBytes: typeof maxBytes === "number" && maxBytes > 0 ? maxBytes : undefined }
}

/** The transcript with what has been learnt on its newest response. */
export const withLearnt = (messages: Messages, learnt: Learnt): Messages => {
  const at = messages.findLastIndex(({ role }) => role === "assistant")
  return at < 0 || (learnt.limits ?? learnt.maxBytes) === undefined
    ? messages
    : messages.with(at, withMark(messages[at]!, learnt))
}

const limitFor = (model: string | undefined, limits: Limits): number =>
  Object.entries(limits).reduce(
    (least, [name, limit]) => (limit >= 1 && sameModel(name, model ?? "") ? Math.min(least, limit) : least),
    Infinity
  )

/** `usual` is the model that last answered through the same `LanguageModel` without an override, if that is known. */
export const resolveWindow = (
  context: Context.Context<never>,
  messages: Messages,
  limits?: Limits,
  usual?: string
): Window => {
  const { model: provided, override, provider } = destinationOf(context)
  const name = modelIn(override) ?? Context.get(context, NamedModel) ?? provided
  const at = factsOfAll(messages).modelAt
  const last = at < 0 ? undefined : markOf(messages[at]!)
  const remembered = provider && last?.provider && provider !== last.provider ? undefined : last?.model
  const model = name ?? usual ?? remembered
  const seen = remembered && sameModel(remembered, model!) ? last!.outputLimit : undefined
  const outputLimit = outputLimitIn(override) ?? (typeof seen === "number" && seen > 0 ? seen : undefined)

  const known =
    Context.get(context, FixedWindow) ?? (model && Context.get(context, ContextWindowResolver).lookup(model))
  const learntLimits = limits ?? learntIn(messages).limits
  const limit = learntLimits ? limitFor(model, learntLimits) : Infinity
  const stated = known || Context.get(context, FallbackWindow)
  // A learnt limit says more than a fallback does, even when it is the larger.
  const learnt = known ? limit <= stated : limit < Infinity
  const resolved = learnt || Boolean(known)
  const priceTier = model === undefined ? undefined : Context.get(context, PriceTiers)(model)
  const named = name !== undefined
  return { tokens: learnt ? limit : stated, resolved, learnt, model, named, provider, outputLimit, priceTier }
}

/** Where a request goes: to whoever is named, or else to whoever wrote the newest response. */
export const targetOf = (transcript: Messages, named: Partial<Target>): Target => {
  const isNamed = ({ model, provider }: Mark): boolean => (model ?? provider) !== undefined
  const newest = transcript.findLast((message) => message.role === "assistant" && isNamed(markOf(message)))
  const { model, provider } = newest === undefined ? ({} as Mark) : markOf(newest)
  const isOther = named.provider !== undefined && provider !== undefined && named.provider !== provider
  return { provider: named.provider ?? provider, model: named.model ?? (isOther ? undefined : model) }
}
