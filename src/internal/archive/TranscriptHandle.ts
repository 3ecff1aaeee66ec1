import * as Effect from "effect/Effect"
import { type Reference, reference } from "#compat"

export interface Service {
  readonly handle: Effect.Effect<string | undefined>
}

/**
 * The service.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { TranscriptHandle } from "effect-compaction"
 *
 * const handle = Effect.flatMap(TranscriptHandle.TranscriptHandle, (service) => service.handle)
 * ```
 */
export const TranscriptHandle: Reference<Service> = reference<Service>("effect-compaction/TranscriptHandle", () => ({
  handle: Effect.succeed(undefined)
}))
