/** What the tests need from Effect 3 that Effect 4 spells differently. */
import { Prompt } from "@effect/ai"
import { Effect, Layer, Logger, LogLevel, TestContext } from "effect"

export const major = 3
export { toolParameters } from "#compat"
export const fork = Effect.fork
export const concatPrompts = Prompt.merge

/** Gives `onLine` every log line, as JSON. */
export const logsTo = (onLine) =>
  Layer.merge(
    Logger.replace(Logger.defaultLogger, Logger.map(Logger.jsonLogger, onLine)),
    Logger.minimumLogLevel(LogLevel.All)
  )

export { makeWorkflow, metricValues } from "./runtime-v3.js"
export { layerMemory as memoryPersistence } from "@effect/experimental/Persistence"
export { BackingPersistence } from "@effect/experimental/Persistence"
export const yieldNow = Effect.yieldNow()
export { TestClock } from "effect"
export const testClockLayer = TestContext.TestContext
