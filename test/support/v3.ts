/** What the tests need from Effect 3 that Effect 4 spells differently. */
import { Effect } from "effect"

export const major = 3
export { toolParameters } from "#compat"
export const fork = Effect.fork
