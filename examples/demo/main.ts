import { parseArgs } from "node:util"
import { Effect } from "effect"
import { runAgent } from "./agent.js"
import { runRecorded } from "./recorded.js"
import { strategies } from "./strategies.js"
import { printable } from "./view.js"

const NAMES = [...strategies.keys()].join(", ")
const USAGE = `Usage: npm start -- [file] [--budget <tokens>] [--strategy <name>]

Shows compaction at work on a scripted agent, or on the recorded run in <file>. It needs no key.

  --budget <tokens>  The size of the window. By default, one that the run overflows.
  --strategy <name>  One of ${NAMES}. Default auto.`

const readArguments = () => {
  const { positionals, values } = parseArgs({
    allowPositionals: true,
    options: { budget: { type: "string" }, strategy: { type: "string" }, help: { type: "boolean", short: "h" } }
  })
  const { budget, help, strategy: name = "auto" } = values
  const strategy = strategies.get(name)
  if (strategy === undefined) throw new Error(`--strategy must be one of ${NAMES}, got "${name}"`)
  if (budget !== undefined && !/^[1-9]\d{0,14}$/.test(budget)) {
    throw new Error(`--budget must be an integer ≥ 1, got "${budget}"`)
  }
  if (positionals.length > 1) throw new Error(`expected one file, got ${positionals.length}`)
  return { file: positionals[0], budget: budget === undefined ? undefined : Number(budget), help, name, strategy }
}

const main = Effect.gen(function* () {
  const { budget, file, help, name, strategy } = yield* Effect.try({
    try: readArguments,
    catch: (error) => error as Error
  })
  if (help) console.log(USAGE)
  else if (file === undefined) yield* runAgent(strategy, name, budget)
  else yield* runRecorded(file, strategy, name, budget)
})

const fail = ({ message }: Error): void => {
  console.error(printable(message.replaceAll(".\n", ". ")))
  process.exitCode = 1
}

// A reader such as `head` may close the pipe early.
process.stdout.on("error", ({ code }: NodeJS.ErrnoException) => process.exit(code === "EPIPE" ? 0 : 1))

await Effect.runPromise(Effect.catchAll(main, (error) => Effect.sync(() => fail(error))))
