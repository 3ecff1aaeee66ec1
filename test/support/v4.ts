/** What the tests need from Effect 4 that Effect 3 spells differently. */
import { Effect } from "effect"

export const major = 4
export { toolParameters } from "#compat"
export const fork = Effect.forkChild
