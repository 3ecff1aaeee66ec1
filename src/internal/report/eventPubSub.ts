import * as Effect from "effect/Effect"
import * as PubSub from "effect/PubSub"
import type * as Scope from "effect/Scope"
import type * as Stream from "effect/Stream"
import { subscribe } from "#compat"
import type { Event, Sink } from "./event.js"

/** A listener that is this far behind loses the oldest events. */
const BACKLOG = 1024

/** Passes events on to subscribers without waiting for them. */
export interface EventPubSub {
  readonly sink: Sink
  readonly subscribe: Effect.Effect<Stream.Stream<Event>, never, Scope.Scope>
}

export const makeEventPubSub: Effect.Effect<EventPubSub> = Effect.map(PubSub.sliding<Event>(BACKLOG), (pubsub) => ({
  sink: (event) => PubSub.publish(pubsub, event),
  subscribe: subscribe(pubsub)
}))
