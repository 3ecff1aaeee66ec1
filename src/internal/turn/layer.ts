import * as LanguageModel from "@effect/ai/LanguageModel"
import * as Prompt from "@effect/ai/Prompt"
import { KeyValueStore } from "@effect/platform/KeyValueStore"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { type ModelService, useContext } from "#compat"
import { CurrentTranscript } from "../archive/recallContext.js"
import * as Options from "../base/options.js"
import { type Strategy, strategyRule } from "../strategy/Strategy.js"
import { Summarizing } from "../summary/service.js"
import type { Supplied } from "./chat.js"
import { captureContext } from "./services.js"
import { LayerCache } from "./LayerCache.js"
import { LayerStore, tenantOf } from "./LayerStore.js"
import { checkLayerOptions, type LayerOptions } from "./options.js"
import { type Send, sendWhole, streamOf, type Untyped } from "./send.js"
import { type CallOptions, COMPACTING, type Method } from "./turnTypes.js"
import { takeTurn } from "./turn.js"

/** A cache that also writes to the `KeyValueStore`, if there is one. */
export const makeLayerCache: Effect.Effect<LayerCache> = Effect.map(
  Effect.serviceOption(KeyValueStore),
  (store) => new LayerCache(Option.isSome(store) ? new LayerStore(store.value) : undefined)
)

const decorate = Effect.fnUntraced(function* (strategy: Strategy<unknown, unknown>, options: LayerOptions) {
  const model = yield* LanguageModel.LanguageModel
  const withCaptured = yield* captureContext
  const inner = model as unknown as Untyped
  const cache = yield* makeLayerCache

  const turn = <A>(method: Method, call: CallOptions, send: Send<A>): Effect.Effect<A, unknown> =>
    useContext((current) => {
      const context = withCaptured(current)
      const { content } = Prompt.make(call.prompt)
      const tenant = tenantOf(context, content)
      const isWrapped = Context.get(context, CurrentTranscript)?.sent === call.prompt
      const recall = isWrapped ? "outer" : tenant.archive === undefined ? "transcript" : "archive"
      return Effect.flatMap(cache.open(content, tenant), ({ conversation, ...opened }) =>
        takeTurn(
          { strategy, options, conversation, context, model, method, call, session: { ...opened, recall } },
          send
        )
      )
    })

  const generate = (method: "generateText" | "generateObject") => (call: CallOptions) =>
    Effect.flatMap(Summarizing, (isSummary) => (isSummary ? inner[method](call) : turn(method, call, sendWhole)))

  const methods: Untyped = {
    generateText: generate("generateText"),
    generateObject: generate("generateObject"),
    streamText: (call) =>
      Stream.unwrap(
        Effect.map(Summarizing, (isSummary) =>
          isSummary ? inner.streamText(call) : streamOf((send) => turn("streamText", call, send))
        )
      )
  }
  return { ...model, ...methods, [COMPACTING]: true } as unknown as ModelService
})

/**
 * Decorates `LanguageModel`, for callers who keep their own history. It cannot write to that history, so it remembers
 * what it made of recent ones: a history that is sent again, with more on the end, pays for no second summary. Give
 * the layer a `KeyValueStore`, and that holds across restarts too.
 *
 * @example
 * ```ts
 * import type { LanguageModel } from "@effect/ai"
 * import { Layer } from "effect"
 * import { Compaction, Strategy } from "effect-compaction"
 *
 * const compacting = (model: Layer.Layer<LanguageModel.LanguageModel>) =>
 *   Compaction.layer(Strategy.auto()).pipe(Layer.provide(model))
 * ```
 */
export const layer = <E, R>(
  strategy: Strategy<E, R>,
  options: LayerOptions = {}
): Layer.Layer<LanguageModel.LanguageModel, never, LanguageModel.LanguageModel | Exclude<R, Supplied>> => {
  Options.check("Compaction.layer", "strategy", strategy, strategyRule)
  checkLayerOptions(options)
  return Layer.effect(LanguageModel.LanguageModel, decorate(strategy, options))
}
