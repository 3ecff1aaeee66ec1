/** Everything that the library needs from Effect 4 and that Effect 3 spells differently. */
import * as AiError from "@effect/ai/AiError"
import type * as Chat from "@effect/ai/Chat"
import type * as LanguageModel from "@effect/ai/LanguageModel"
import type * as Response from "@effect/ai/Response"
import * as Tool from "@effect/ai/Tool"
import type * as Toolkit from "@effect/ai/Toolkit"
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Metric from "effect/Metric"
import * as Option from "effect/Option"
import * as PubSub from "effect/PubSub"
import * as Scheduler from "effect/Scheduler"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as Semaphore from "effect/Semaphore"
import * as Stream from "effect/Stream"
import * as Tracer from "effect/Tracer"
import type { HandlerWatcher, Refusal, Reported } from "./types.js"

export type Tag<I, S> = Context.Service<I, S>
export type Reference<S> = Context.Reference<S>
export type ChatService = Chat.Chat
export type Persistence = Chat.Persistence.Service
export type ModelService = LanguageModel.LanguageModel
export type Handlers = Toolkit.WithHandler<Record<string, Tool.Any>>

export const service = <I, S>(key: string): Tag<I, S> => Context.Service<I, S>(key)
export const reference = <S>(key: string, defaultValue: () => S): Reference<S> =>
  Context.Reference(key, { defaultValue })
export const servicesOf = (context: Context.Context<never>): ReadonlyMap<string, unknown> => context.mapUnsafe
export const contextFromMap = (services: Map<string, unknown>): Context.Context<never> => Context.makeUnsafe(services)
export const useContext = <A, E, R>(f: (context: Context.Context<never>) => Effect.Effect<A, E, R>) =>
  Effect.contextWith(f)
export const withContext = <A, E>(self: Effect.Effect<A, E>, context: Context.Context<never>): Effect.Effect<A, E> =>
  Effect.updateContext(self, (_: Context.Context<never>) => context)

export const makeLock = (): Semaphore.Semaphore => Semaphore.makeUnsafe(1)
export const forkDetached = <A, E>(self: Effect.Effect<A, E>) => Effect.forkDetach(self)
export const isDurationInput = (value: unknown): boolean => Option.isSome(Duration.fromInput(value as Duration.Input))
export const isInterruption = Cause.hasInterruptsOnly
export const scopedLayer = Layer.effectContext
export const unwrapScoped = Stream.unwrap
export const subscribe = <A>(pubsub: PubSub.PubSub<A>): Effect.Effect<Stream.Stream<A>, never, Scope.Scope> =>
  Effect.map(PubSub.subscribe(pubsub), (subscription) => Stream.fromSubscription(subscription))
export const mapBatches = <A, E, R>(self: Stream.Stream<A, E, R>, f: (batch: Iterable<A>) => Array<A>) =>
  Stream.flattenIterable(Stream.map(Stream.chunks(self), f))
export const forEachBatch = <A, E>(self: Stream.Stream<A, E>, f: (batch: Iterable<A>) => Effect.Effect<void>) =>
  Stream.runForEachArray(self, f)
/** The stream of the batches that `next` gives, until it gives none. */
export const streamOfBatches = <A, E>(next: Effect.Effect<ReadonlyArray<A> | undefined, E>): Stream.Stream<A, E> =>
  Stream.paginate(undefined, () =>
    Effect.map(next, (batch) => [batch ?? [], batch === undefined ? Option.none() : Option.some(undefined)])
  )
export const withClock = <A, E, R>(self: Effect.Effect<A, E, R>, clock: Clock.Clock): Effect.Effect<A, E, R> =>
  Effect.provideService(self, Clock.Clock, clock)
export const clockAt = (clock: Clock.Clock, nanos: bigint): Clock.Clock =>
  Object.assign(Object.create(clock), { currentTimeNanosUnsafe: () => nanos })
export const clockReading = (clock: Clock.Clock, millis: () => number, sleep: Clock.Clock["sleep"]): Clock.Clock => {
  const nanos = (): bigint => BigInt(millis()) * 1_000_000n
  return Object.assign(Object.create(clock), {
    currentTimeMillisUnsafe: millis,
    currentTimeNanosUnsafe: nanos,
    monotonicTimeNanosUnsafe: nanos,
    monotonicTimeNanos: Effect.sync(nanos),
    currentTimeMillis: Effect.sync(millis),
    currentTimeNanos: Effect.sync(nanos),
    sleep
  })
}

/** Taken at import, so that fake timers installed by a test cannot stall a compaction. */
const nextTick = globalThis.setImmediate ?? setTimeout

/** Lets timers and I/O run. `runSync` resumes only its own fiber, so any other that yielded would make it throw. */
export const yieldToEventLoop: Effect.Effect<void> = Effect.withFiber((fiber) =>
  fiber.getRef(Scheduler.Scheduler).executionMode === "sync"
    ? Effect.void
    : Effect.callback<void>((resume) => void nextTick(() => resume(Effect.void)))
)

export const labelled = <In, State>(
  metric: Metric.Metric<In, State>,
  labels: Record<string, string>
): Metric.Metric<In, State> => Metric.withAttributes(metric, labels)

export const storedValue = (value: string | undefined): string | undefined => value

export const stockStorageIsLossless: boolean = true

export const objectSchemaOf = (schema: unknown): unknown =>
  Schema.isSchema(schema) ? Tool.getJsonSchemaFromSchema(schema) : undefined
export const toolSchemaOf = (tool: Tool.Any): unknown => Tool.getJsonSchema(tool)
export const toolParameters = <Fields extends Schema.Struct.Fields>(fields: Fields): Schema.Struct<Fields> =>
  Schema.Struct(fields)

export const watchHandlers = (toolkit: Handlers, watcher: HandlerWatcher): Handlers => ({
  tools: toolkit.tools,
  handle: (name, params, id, options) =>
    Effect.suspend(() => {
      const done = watcher(name, params, id)
      return Effect.map(
        toolkit.handle(name, params, id, options),
        Stream.tap((handled) => Effect.sync(() => handled.preliminary || done(handled)))
      )
    })
})

export const reportedBy = ({ usage }: Response.FinishPart): Reported => ({
  input: usage.inputTokens.total,
  output: usage.outputTokens.total,
  cached: usage.inputTokens.cacheRead,
  cacheWrite: usage.inputTokens.cacheWrite
})

/** An `AiError`'s cause is its reason by default; here it is our tagged error, as on Effect 3. */
export const asAiError = (method: string, cause: Error): AiError.AiError => {
  const reason = new AiError.UnknownError({ description: cause.message })
  return Object.assign(AiError.make({ module: "Compaction", method, reason }), { cause })
}

export const refusalOf = ({ reason }: AiError.AiError): Refusal => {
  const http = "http" in reason ? reason.http : undefined
  const status = http?.response?.status ?? (reason._tag === "RateLimitError" ? 429 : undefined)
  return { status, text: http?.body ?? reason.message, quotesModel: /Output|Tool/.test(reason._tag) }
}

/** A network error's cause is the HTTP client's own error, which holds the whole request. */
export const withoutSecrets = (error: AiError.AiError): AiError.AiError => {
  if (error.reason._tag !== "NetworkError") return error
  const { description, method, reason, url } = error.reason
  const bare = new AiError.NetworkError({ description, method, reason, url })
  return AiError.make({ module: error.module, method: error.method, reason: bare })
}

/** Here the request is not in an error's message, which is what spans and logs record. */
export const withMaskedSpans = <A, E>(self: Effect.Effect<A, E>): Effect.Effect<A, E> => self

export const withoutFiberLogs = <A, E>(self: Effect.Effect<A, E>): Effect.Effect<A, E> => self

export const encodedUsage = (input: number, output: number): typeof Response.Usage.Encoded => ({
  inputTokens: { total: input, uncached: input, cacheRead: undefined, cacheWrite: undefined },
  outputTokens: { total: output, text: output, reasoning: undefined }
})

export const statusError = (status: number, body: string): AiError.AiError => {
  const request = { method: "POST", url: "test", urlParams: [], hash: undefined, headers: {} } as const
  const reason = AiError.reasonFromHttpStatus({
    status,
    http: { request, response: { status, headers: {} }, body } as never
  })
  return AiError.make({ module: "TestModel", method: "request", reason })
}

/** Gives the spans that `self` opens directly, if `adopts` their name, a parent that is made only when one needs it. */
export const withLazyParentSpan = <A, E, R>(
  self: Effect.Effect<A, E, R>,
  parent: Effect.Effect<Tracer.AnySpan>,
  adopts: (name: string) => boolean
): Effect.Effect<A, E, R> =>
  Effect.flatMap(Effect.all([Effect.context<never>(), Effect.tracer]), ([context, inner]) => {
    const outer = Option.getOrUndefined(Context.getOption(context, Tracer.ParentSpan))
    const span: Tracer.Tracer["span"] = (options) => {
      const isDirect = Option.getOrUndefined(options.parent) === outer && !options.root && adopts(options.name)
      return inner.span(isDirect ? { ...options, parent: Option.some(Effect.runSyncWith(context)(parent)) } : options)
    }
    return Effect.withTracer(self, Tracer.make({ span, context: inner.context?.bind(inner) }))
  })
