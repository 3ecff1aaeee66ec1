/** The gauge, compactions and the usage of each model call, as they happen. A slow listener never stalls a turn. */
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { scopedLayer, yieldToEventLoop } from "#compat"
import * as Options from "./internal/base/options.js"
import { type Event, listening, type Sink } from "./internal/report/event.js"
import { makeEventPubSub } from "./internal/report/eventPubSub.js"

export type {
  CallUsageEvent,
  CompactionEvent,
  CompactionStartedEvent,
  Event,
  RepairEvent,
  Report,
  TruncationEvent,
  UsageEvent
} from "./internal/report/event.js"

/** Turns of the event loop in which a listener may catch up when its layer closes. Waiting longer could stall a turn. */
const CLOSING_TURNS = 32

/**
 * Runs `listener` on its own fiber for each event from `prepare`, `compact`, `chat` or `layer`, until the layer closes.
 * A listener that never waits has had every event by then; one that is still waiting is interrupted.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Events } from "effect-compaction"
 *
 * const gauge = Events.layer((event) =>
 *   event._tag === "ContextUsage" ? Effect.log(`${Math.round(event.after.fraction * 100)}% full`) : Effect.void
 * )
 * ```
 */
export const layer = <R>(
  listener: (event: Event) => Effect.Effect<unknown, never, R>
): Layer.Layer<never, never, R> => {
  Options.check("Events.layer", "listener", listener, Options.callable)
  return scopedLayer(
    Effect.gen(function* () {
      const hub = yield* makeEventPubSub
      const events = yield* hub.subscribe
      let pending = 0
      // One event that a listener dies on must not silence the rest.
      const deliver = (event: Event) => Effect.map(Effect.exit(Effect.suspend(() => listener(event))), () => pending--)
      yield* Effect.forkScoped(Effect.interruptible(Stream.runForEach(events, deliver)))
      yield* Effect.addFinalizer(
        Effect.fnUntraced(function* () {
          for (let turn = 0; pending > 0 && turn < CLOSING_TURNS; turn++) yield* yieldToEventLoop
        })
      )
      return listening((event) =>
        Effect.suspend(() => {
          pending++
          return hub.sink(event)
        })
      )
    })
  ) as Layer.Layer<never, never, R>
}

/**
 * Runs an effect and returns its result with every event that it caused, in order.
 *
 * @example
 * ```ts
 * import { Prompt } from "@effect/ai"
 * import { Compaction, Events, Strategy } from "effect-compaction"
 *
 * const promptAndEvents = Events.collect(Compaction.prepare(Prompt.make("Hello"), Strategy.auto()))
 * ```
 */
export const collect = <A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<[A, ReadonlyArray<Event>], E, R> =>
  Effect.suspend(() => {
    const events: Array<Event> = []
    // A chat that is made in here keeps the sink, and may outlive it.
    let open = true
    const sink: Sink = (event) => Effect.sync(() => open && events.push(event))
    return Effect.provide(self, listening(sink)).pipe(
      Effect.ensuring(Effect.sync(() => (open = false))),
      Effect.map((result): [A, ReadonlyArray<Event>] => [result, events])
    )
  })
