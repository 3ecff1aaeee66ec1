/** The checks on the arguments that the functions of `Eval` share. */
import * as Prompt from "@effect/ai/Prompt"
import * as Options from "../../internal/base/options.js"
import { pricesRule } from "./prices.js"
import { promptOf, type Run } from "./replayRun.js"

export const runRule = Options.rule("a Transcript or a Prompt", (value) => Prompt.isPrompt(promptOf(value as Run)))

export const REPLAY_RULES = {
  budget: Options.required(Options.integer(1)),
  window: Options.integer(1),
  prices: pricesRule,
  probes: Options.object,
  onRequest: Options.callable
}
