/** What writes a summary: a model, a function of yours, or an extract that needs no model. */
import * as AiError from "@effect/ai/AiError"
import * as LanguageModel from "@effect/ai/LanguageModel"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { isDurationInput, scopedLayer, withContext } from "#compat"
import { ContextWindowResolver } from "./ContextWindowResolver.js"
import type { ModelApiError } from "./internal/base/errors.js"
import * as Options from "./internal/base/options.js"
import { resolveWindow } from "./internal/measure/window.js"
import { extract } from "./internal/summary/extractive.js"
import { fromAiError } from "./internal/summary/failure.js"
import { withAccounting } from "./internal/summary/callAccounting.js"
import { type CallOptions, onModel } from "./internal/summary/model.js"
import { type Request, type Service, Summarizer, type Timeout } from "./internal/summary/service.js"
import { withSettings } from "./internal/upstream/clientConfig.js"

export { type Request, type Service, Summarizer, type Summary } from "./internal/summary/service.js"

export interface LayerOptions {
  /** The summariser's model, for its window, receipts and the notice of `bridgePrefix`. */
  readonly modelId?: string | undefined
  /** The most input that one call takes. Longer input goes in chunks. The default is the conversation's window. */
  readonly window?: number | undefined
  /** How long one call may take before it fails with `ModelApiError`. Default 5 minutes. */
  readonly timeout?: Timeout | undefined
  /** The most tokens that a summary takes. A longer one is a `ModelApiError`. Default 8,000. */
  readonly maxOutputTokens?: number | undefined
}

export interface LanguageModelOptions<E, R> extends LayerOptions, CallOptions {
  /** The default is the `LanguageModel` that this layer is given, or else the conversation's. */
  readonly model?: Layer.Layer<LanguageModel.LanguageModel, E, R> | undefined
}

const RULES = {
  modelId: Options.text,
  window: Options.integer(1),
  timeout: Options.rule("a duration", (value) => isDurationInput(value) && (typeof value !== "number" || value > 0)),
  maxOutputTokens: Options.integer(1)
}

const windowFor = (context: Context.Context<never>, { modelId, window }: LayerOptions): number | undefined =>
  window ?? (modelId === undefined ? undefined : Context.get(context, ContextWindowResolver).lookup(modelId))

/**
 * Summarises with a function. The caller's config overrides do not reach a model that it calls, and an `AiError`
 * becomes a `ModelApiError` that holds none of the request.
 *
 * @example
 * ```ts
 * import { LanguageModel } from "@effect/ai"
 * import { Effect } from "effect"
 * import { Summarizer } from "effect-compaction"
 *
 * const terse = Summarizer.layer(({ prompt }) =>
 *   Effect.map(LanguageModel.generateText({ prompt: `${prompt}\nUse 200 words at most.` }), ({ text }) => text)
 * )
 * ```
 */
export const layer = <R = never>(
  summarize: (request: Request) => Effect.Effect<string, ModelApiError | AiError.AiError, R>,
  options: LayerOptions = {}
): Layer.Layer<Summarizer, never, R> => {
  Options.check("Summarizer.layer", "summarize", summarize, Options.callable)
  Options.checkOptions("Summarizer.layer", options, RULES)
  const serviceWith = (services: Context.Context<R>): Service => ({
    source: summarize,
    usesModel: true,
    window: windowFor(services, options),
    timeout: options.timeout,
    maxOutputTokens: options.maxOutputTokens,
    summarize: (request) =>
      Effect.context<never>().pipe(
        Effect.map((caller) => withSettings(callContext(services, caller), undefined)),
        Effect.flatMap((context) => withContext(summarize(request) as Effect.Effect<string, ModelApiError>, context)),
        Effect.mapError((error) => (AiError.isAiError(error) ? fromAiError(error) : error)),
        Effect.map((text) => ({ text, modelId: options.modelId }))
      )
  })
  return Layer.effect(
    Summarizer,
    Effect.map(Effect.context<R>(), (services) => withAccounting(serviceWith(services)))
  )
}

/** The caller's span and services apply, but a model given to the layer is the summariser's own. */
const callContext = (services: Context.Context<never>, caller: Context.Context<never>): Context.Context<never> =>
  Option.match(Context.getOption(services, LanguageModel.LanguageModel), {
    onNone: () => Context.merge(services, caller),
    onSome: (own) => Context.add(Context.merge(services, caller), LanguageModel.LanguageModel, own)
  })

/**
 * Summarises with a model. The call has no tools, no cache marks and none of the caller's config overrides.
 *
 * @example
 * ```ts
 * import { Summarizer } from "effect-compaction"
 *
 * const streaming = Summarizer.layerLanguageModel({ stream: true, settings: { temperature: 0 } })
 * ```
 */
export const layerLanguageModel = <E = never, R = never>(
  options: LanguageModelOptions<E, R> = {}
): Layer.Layer<Summarizer, E, R> => {
  Options.checkOptions("Summarizer.layerLanguageModel", options, {
    ...RULES,
    model: Options.rule("a Layer of LanguageModel", Layer.isLayer),
    settings: Options.object,
    stream: Options.rule("a boolean or a function", (value) => ["boolean", "function"].includes(typeof value))
  })
  return scopedLayer(
    Effect.gen(function* () {
      const ambient = yield* Effect.context<never>()
      const own = options.model && (yield* Layer.build(options.model))
      const model = Option.getOrUndefined(Context.getOption(own ?? ambient, LanguageModel.LanguageModel))
      // A `ContextWindowResolver` layer merged into the model's describes that model.
      const described = own && resolveWindow(own, [])
      const window = windowFor(ambient, options) ?? (described?.resolved ? described.tokens : undefined)
      return Context.make(
        Summarizer,
        withAccounting({
          ...onModel(model, options, window),
          timeout: options.timeout,
          source: own ? options : (model ?? options)
        })
      )
    })
  )
}

/**
 * Needs no model: one line for each request, reply, call and failure, within 1,500 tokens and the size asked for.
 *
 * @example
 * ```ts
 * import { Strategy, Summarizer } from "effect-compaction"
 *
 * const offline = Strategy.summarize().pipe(Strategy.provide(Summarizer.layerExtractive))
 * ```
 */
export const layerExtractive: Layer.Layer<Summarizer> = Layer.succeed(
  Summarizer,
  withAccounting({
    usesModel: false,
    window: Infinity,
    summarize: (request) => Effect.map(extract(request), (text) => ({ text }))
  })
)
