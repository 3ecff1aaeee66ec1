import { stat } from "node:fs/promises"
import { parse, resolve } from "node:path"
import { pathToFileURL } from "node:url"
import { isStrategy, type Strategy } from "../internal/strategy/Strategy.js"
import { provide } from "../strategies/provide.js"
import * as Eval from "../testing/Eval.js"
import { type Args, UsageError } from "./args.js"
import { messageOf } from "./format.js"

/** A service that a user's strategy needs and lacks shows up as that strategy's failure. */
export type Strategies = Readonly<Record<string, Strategy<unknown>>>

const load = async (path: string, budget: number): Promise<Strategies> => {
  await stat(path)
  const { default: main, ...named }: Record<string, unknown> = await import(pathToFileURL(resolve(path)).href)
  const given: unknown = typeof main === "function" ? await main({ budget }) : main
  const listed = Object.entries(isStrategy(given) ? { [parse(path).name]: given } : (given ?? {}))
  const wrong = listed.find(([, value]) => !isStrategy(value))
  if (wrong !== undefined) throw new Error(`"${wrong[0]}" in its default export is not a Strategy`)
  const entries = [...Object.entries(named).filter(([, value]) => isStrategy(value)), ...listed]
  if (entries.length === 0) throw new Error("it exports no Strategy")
  const withStandIn = provide(Eval.layerStandIn)
  return Object.fromEntries(entries.map(([name, strategy]) => [name, withStandIn(strategy as Strategy<unknown>)]))
}

/** The rows to compare: the built-in strategies and then the user's, narrowed by `--only`. */
export const strategiesFor = async ({ budget, only, strategies: path }: Args): Promise<Strategies> => {
  const refuse = (error: unknown): never => {
    throw new UsageError(`--strategies ${path}: ${messageOf(error)}`)
  }
  const own = path === undefined ? {} : await load(path, budget).catch(refuse)
  const all: Strategies = { ...Eval.builtIns({ budget }), ...own }
  if (only === undefined) return all
  const unknown = only.find((name) => !Object.hasOwn(all, name))
  if (unknown !== undefined) {
    throw new UsageError(`--only: no strategy is named "${unknown}"; there are ${Object.keys(all).join(", ")}`)
  }
  return Object.fromEntries(only.map((name) => [name, all[name]!]))
}
