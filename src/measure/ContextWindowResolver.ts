/**
 * How many input tokens the model takes. In order: `layerFixed`, the registry's figure for the model, then the
 * fallback. The layers set different things, so they can be merged.
 */
import * as Layer from "effect/Layer"
import { type Reference, reference } from "#compat"
import * as Options from "../base/options.js"
import { windowOf } from "../providers/models.js"

export interface Service {
  /** The usable input of a model, or `undefined` if it is not known. */
  readonly lookup: (modelId: string) => number | undefined
}

/**
 * The registry. It defaults to `@pydantic/genai-prices`, corrected to usable input, and works offline.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { ContextWindowResolver } from "effect-compaction"
 *
 * const window = Effect.map(ContextWindowResolver.ContextWindowResolver, ({ lookup }) => lookup("openai:gpt-5"))
 * ```
 */
export const ContextWindowResolver: Reference<Service> = reference("effect-compaction/ContextWindowResolver", () => ({
  lookup: windowOf
}))

/** @internal */
export const Fixed = reference<number | undefined>("effect-compaction/ContextWindowResolver/Fixed", () => undefined)
/** @internal */
export const Model = reference<string | undefined>("effect-compaction/ContextWindowResolver/Model", () => undefined)
/** @internal */
export const Fallback = reference<number>("effect-compaction/ContextWindowResolver/Fallback", () => 200_000)

/**
 * Names the model, which is otherwise unknown until its first response. Merge it into each step of an `ExecutionPlan`.
 *
 * @example
 * ```ts
 * import { ContextWindowResolver } from "effect-compaction"
 *
 * const sonnet = ContextWindowResolver.layerModel("us.anthropic.claude-sonnet-4-5-20250929-v1:0")
 * ```
 */
export const layerModel = (id: string): Layer.Layer<never> => {
  Options.check("ContextWindowResolver.layerModel", "id", id, Options.text)
  return Layer.succeed(Model, id)
}

/**
 * Sets the window, whatever the model.
 *
 * @example
 * ```ts
 * import { ContextWindowResolver } from "effect-compaction"
 *
 * const local = ContextWindowResolver.layerFixed(32_768)
 * ```
 */
export const layerFixed = (tokens: number): Layer.Layer<never> => {
  Options.check("ContextWindowResolver.layerFixed", "tokens", tokens, Options.integer(1))
  return Layer.succeed(Fixed, tokens)
}

/**
 * Sets the window of models that the registry does not know, in place of 200,000. It is reported as unresolved.
 *
 * @example
 * ```ts
 * import { ContextWindowResolver } from "effect-compaction"
 *
 * const cautious = ContextWindowResolver.layerFallback(128_000)
 * ```
 */
export const layerFallback = (tokens: number): Layer.Layer<never> => {
  Options.check("ContextWindowResolver.layerFallback", "tokens", tokens, Options.integer(1))
  return Layer.succeed(Fallback, tokens)
}

/**
 * Asks `lookup` first, and the registry about the models for which it returns `undefined`.
 *
 * @example
 * ```ts
 * import { ContextWindowResolver } from "effect-compaction"
 *
 * const inHouse = ContextWindowResolver.layer((id) => (id.startsWith("acme-") ? 65_536 : undefined))
 * ```
 */
export const layer = (lookup: Service["lookup"]): Layer.Layer<never> => {
  Options.check("ContextWindowResolver.layer", "lookup", lookup, Options.callable)
  return Layer.succeed(ContextWindowResolver, { lookup: (id) => lookup(id) ?? windowOf(id) })
}
