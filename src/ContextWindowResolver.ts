/**
 * How many input tokens the model takes. In order: `layerFixed`, the registry's figure for the model, then the
 * fallback. The layers set different things, so they can be merged.
 */
import * as Layer from "effect/Layer"
import * as Options from "./internal/base/options.js"
import {
  ContextWindowResolver,
  FallbackWindow,
  FixedWindow,
  NamedModel,
  registryLookup,
  type Service
} from "./internal/measure/windowResolver.js"

export { ContextWindowResolver, type Service }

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
  return Layer.succeed(NamedModel, id)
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
  return Layer.succeed(FixedWindow, tokens)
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
  return Layer.succeed(FallbackWindow, tokens)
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
  const inRegistry = registryLookup()
  return Layer.succeed(ContextWindowResolver, { lookup: (id) => lookup(id) ?? inRegistry(id) })
}
