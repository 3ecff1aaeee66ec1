/** Proofs of the public types. Nothing here runs: it only has to compile. */
import { type AiError, Chat, type LanguageModel, type Prompt, Tool, Toolkit } from "@effect/ai"
import { Context, Data, Effect, type Layer, Schema } from "effect"
import { Budget, Compaction, type CompactionError, type ModelApiError, Strategy, Summarizer } from "effect-compaction"

type Equal<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false

/** `typeOf(value).is<T>(true)` compiles only if the value's type is exactly `T`. */
declare const typeOf: <A>(value: A) => { readonly is: <B>(proof: Equal<A, B>) => void }

class Busy extends Data.TaggedError("Busy") {}
class Down extends Data.TaggedError("Down") {}
class Store extends Context.Tag("Store")<Store, { readonly due: Effect.Effect<boolean, Busy> }>() {}
class Pool extends Context.Tag("Pool")<Pool, object>() {}

type Is<E = never, R = never> = Strategy.Strategy<E, R>
type Summaries = Summarizer.Summarizer
type Model = LanguageModel.LanguageModel

declare const prompt: Prompt.Prompt
declare const storeLayer: Layer.Layer<Store, Down, Pool>

const window = Strategy.slidingWindow()
const summarize = Strategy.summarize()
const isDue = Effect.flatMap(Store, ({ due }) => due)
const custom = Strategy.make("custom", (history) => Effect.as(isDue, history))
const target = Budget.fraction(0.5)

// Services that have a default never appear in R.
typeOf(Strategy.auto()).is<Is>(true)
typeOf(window).is<Is>(true)
typeOf(Strategy.clearToolResults()).is<Is>(true)
typeOf(Strategy.clampOversized({ maxPartChars: 1 })).is<Is>(true)
typeOf(Strategy.deduplicateFileReads({ fileKey: ({ name }) => name })).is<Is>(true)
typeOf(summarize).is<Is<ModelApiError, Summaries>>(true)
typeOf(custom).is<Is<Busy, Store>>(true)

// Lists join the errors and the services of their members.
typeOf(Strategy.tiered([window, summarize, custom], { target })).is<Is<ModelApiError | Busy, Summaries | Store>>(true)
typeOf(Strategy.sequence([window, custom])).is<Is<Busy, Store>>(true)
typeOf(Strategy.sequence([window, Strategy.clearToolResults()])).is<Is>(true)
typeOf(Strategy.fallback([summarize, custom])).is<Is<ModelApiError | Busy, Summaries | Store>>(true)
Strategy.fallback([custom, window], { on: (error) => (typeOf(error).is<Busy | CompactionError>(true), true) })

// `orElse` removes ModelApiError from the first strategy, and nothing else.
typeOf(summarize.pipe(Strategy.orElse(window))).is<Is<never, Summaries>>(true)
typeOf(Strategy.orElse(summarize, summarize)).is<Is<ModelApiError, Summaries>>(true)
typeOf(Strategy.orElse(Strategy.sequence([summarize, custom]), window)).is<Is<Busy, Summaries | Store>>(true)

// Triggers keep the types, and add those of an effectful predicate.
typeOf(summarize.pipe(Strategy.whenOver(target, Budget.messages(9)))).is<typeof summarize>(true)
typeOf(Strategy.whenOver(custom, target)).is<typeof custom>(true)
typeOf(window.pipe(Strategy.when((_, usage) => usage.fraction > 0.5))).is<Is>(true)
typeOf(summarize.pipe(Strategy.when(() => isDue))).is<Is<ModelApiError | Busy, Summaries | Store>>(true)

// `provide` trades a service for the layer's errors and needs.
typeOf(summarize.pipe(Strategy.provide(Summarizer.layerExtractive))).is<Is<ModelApiError>>(true)
typeOf(Strategy.provide(custom, storeLayer)).is<Is<Busy | Down, Pool>>(true)

// Running adds the runner's own errors.
typeOf(prompt.pipe(Compaction.prepare(window))).is<Effect.Effect<Prompt.Prompt, CompactionError>>(true)
typeOf(Compaction.compact(prompt, custom)).is<Effect.Effect<Prompt.Prompt, Busy | CompactionError, Store>>(true)
typeOf(Compaction.preview(prompt, summarize)).is<
  Effect.Effect<Compaction.Preview, ModelApiError | CompactionError, Summaries>
>(true)

// The conversation's own model meets the need for a summariser.
const both = Strategy.sequence([summarize, custom])
typeOf(Compaction.layer(summarize)).is<Layer.Layer<Model, never, Model>>(true)
typeOf(Compaction.layer(both)).is<Layer.Layer<Model, never, Model | Store>>(true)
const wrapping = Effect.flatMap(Chat.empty, Compaction.chat(both))
typeOf(Effect.asVoid(wrapping)).is<Effect.Effect<void, never, Store>>(true)

// A wrapped chat is a chat, with its tools' types intact.
declare const stock: Chat.Service
declare const chat: Effect.Effect.Success<typeof wrapping>
const toolkit = Toolkit.make(Tool.make("add", { parameters: { a: Schema.Number }, success: Schema.Number }))
const schema = Schema.Struct({ title: Schema.String })

const generated = stock.generateText({ prompt, toolkit })
const streamed = stock.streamText({ prompt, toolkit })
typeOf(chat.generateText({ prompt, toolkit })).is<typeof generated>(true)
typeOf(chat.streamText({ prompt, toolkit })).is<typeof streamed>(true)
export const typed = Effect.gen(function* () {
  const { toolCalls } = yield* chat.generateText({ prompt, toolkit })
  typeOf(toolCalls[0]!.name).is<"add">(true)
  typeOf(toolCalls[0]!.params.a).is<number>(true)
  typeOf((yield* chat.generateObject({ prompt, schema })).value.title).is<string>(true)
})
typeOf(Effect.asVoid(chat.generateText({ prompt }))).is<Effect.Effect<void, AiError.AiError, Model>>(true)
typeOf(Effect.asVoid(chat.compactNow())).is<Effect.Effect<void, ModelApiError | Busy | CompactionError, Model>>(true)
export const dropIn: Chat.Service = chat

// Persisted stays Persisted, and no other chat becomes so.
declare const persisted: Chat.Persisted
export const stillPersisted: Effect.Effect<Chat.Persisted> = Compaction.chat(window)(persisted)
// @ts-expect-error
export const neverPersisted: Effect.Effect<Chat.Persisted> = Compaction.chat(window)(stock)

// @ts-expect-error A tail is a Budget, so it cannot be in two units at once.
Strategy.slidingWindow({ keep: 20 })
// @ts-expect-error `fileKey` has no default.
Strategy.deduplicateFileReads({})
// @ts-expect-error A summary outside a chat needs a summariser.
void Effect.runPromise(Compaction.compact(prompt, summarize))
