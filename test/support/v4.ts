/** What the tests need from Effect 4 that Effect 3 spells differently. */
import { Effect, Layer, Logger, References } from "effect"
import { Prompt } from "effect/ai"
import { TestClock } from "effect/testing"

export const major = 4
export { toolParameters } from "#compat"
export const fork = Effect.forkChild
export const concatPrompts = Prompt.concat

/** Gives `onLine` every log line, as JSON. */
export const logsTo = (onLine) =>
  Layer.merge(Logger.layer([Logger.map(Logger.formatJson, onLine)]), Layer.succeed(References.MinimumLogLevel, "All"))

export { makeWorkflow, metricValues } from "./runtime-v4.js"
export { layerBackingMemory as memoryPersistence } from "effect/persistence/Persistence"
export { BackingPersistence } from "effect/persistence/Persistence"
export const yieldNow = Effect.yieldNow
export { TestClock }
export const testClockLayer = TestClock.layer()
