import { parseArgs } from "node:util"
import * as Eval from "../testing/Eval.js"
import { maxBytes } from "../testing/Transcript.js"
import { CAVEAT } from "./columns.js"
import { messageOf } from "./format.js"

/** A mistake on the command line. The command exits with 2. */
export class UsageError extends Error {}

export interface Args {
  readonly paths: ReadonlyArray<string>
  readonly budget: number
  readonly window: number
  readonly model: string | undefined
  readonly strategies: string | undefined
  readonly probes: string | undefined
  readonly only: ReadonlyArray<string> | undefined
  readonly html: string | undefined
  readonly json: boolean
}

export const HELP = `Usage: effect-compaction replay <files or folders> --budget <tokens> [options]

Replays recorded conversations under each compaction strategy, and compares what
they cost and what they lose. It calls no model.

Reads the session files of Claude Code, Codex and pi, and the messages of Effect
Chat, the AI SDK, Pydantic AI, OpenAI Chat, OpenAI Responses and Anthropic, as
JSON or JSON Lines in UTF-8, up to ${maxBytes / 2 ** 20} MiB a file. Of a folder and its
subfolders it reads the .json and .jsonl files that hold a conversation.

Options:
  --budget <tokens>      The most that a request should take: 64000 or 64k
  --window <tokens>      What fractions and default triggers refer to
                         (default: the budget)
  --model <id>           Give costs in dollars, at this model's list prices
  --strategies <module>  Add your own strategies
  --probes <file>        Score facts in view, from your own questions
  --only <names>         Compare only these, such as recipe,auto
  --html <file>          Also write a page with a chart of each run, and each
                         compaction's before and after. It quotes the runs
  --json                 Print only JSON on standard output
  -h, --help             Show this text

Built-in strategies:
  none    No compaction
  trim    Cuts the oldest steps to the budget on every request
  recipe  Deduplicates file reads, clears all but 3 results, then summarises all
          but 20 messages. A file read is a call of read, read_file, view or
          view_file, or a text editor tool's view, with the same arguments
  half    Once over the budget, cuts the oldest steps to half of it
  auto    Strategy.auto with this budget, and a summariser as in a chat
  auto-no-model
          The same with no summariser

Your module exports strategies by name. Or its default export is a strategy, an
object of them, or a function from { budget } to either. One that has the name
of a built-in replaces it.

  import { Strategy } from "effect-compaction" // Effect 4: "effect-compaction/v4"
  export const clear = Strategy.clearToolResults({ keepPairs: 5 })

A probes file is JSON, with a list under the name of each transcript's file. The
evidence is quoted from the run:

  { "run.json": [{ "question": "Which port?", "answer": "8081",
                   "evidence": ["listening on 8081"] }] }

For recipe and auto, and for any strategy of yours that does not provide its own,
a summary is a stand-in that lists the 60 newest names and is billed at 1,000
tokens. Tokens are o200k_base when js-tiktoken is installed, and estimated
otherwise.

Exit status: 0 when every file was replayed, even if a strategy failed; 1 when a
file could not be read or written, or none held a conversation; 2 for a mistake
on the command line.

${CAVEAT.replace(", not", ",\nnot")}
`

const OPTIONS = {
  budget: { type: "string" },
  window: { type: "string" },
  model: { type: "string" },
  strategies: { type: "string" },
  probes: { type: "string" },
  only: { type: "string" },
  html: { type: "string" },
  json: { type: "boolean" },
  help: { type: "boolean", short: "h" }
} as const

const tokensOf = (option: string, text: string): number => {
  const [, digits = "", thousands] = /^(\d+|\d{1,3}(?:[,_]\d{3})+)(k)?$/i.exec(text) ?? []
  const tokens = Number(digits.replace(/\D/g, "")) * (thousands ? 1000 : 1)
  if (Number.isSafeInteger(tokens) && tokens > 0) return tokens
  throw new UsageError(`--${option} must be a whole number of tokens above 0, such as 64000 or 64k, got "${text}"`)
}

const split = (args: Array<string>) => {
  try {
    return parseArgs({ args, options: OPTIONS, allowPositionals: true })
  } catch (error) {
    throw new UsageError(messageOf(error).split(/\.\s/)[0])
  }
}

export const readArgs = (argv: Array<string>): Args | "help" => {
  const { positionals, values } = split(argv)
  const [command, ...paths] = positionals
  if (values.help || command === "help") return "help"
  if (command === undefined) throw new UsageError("give a command: replay <files or folders> --budget <tokens>")
  if (command !== "replay") throw new UsageError(`unknown command "${command}"; the only one is replay`)
  if (paths.length === 0) throw new UsageError("give at least one file or folder")
  if (values.budget === undefined) throw new UsageError("--budget <tokens> is required")
  for (const [option, value] of Object.entries(values)) {
    if (value === "") throw new UsageError(`--${option} needs a value`)
  }
  const { html, json = false, model, probes, strategies } = values
  if (model !== undefined && Eval.pricesOf(model) === undefined) {
    throw new UsageError(`no prices are known for the model "${model}"; without --model, costs are in input tokens`)
  }
  if (html !== undefined && /\.jsonl?$/i.test(html)) {
    throw new UsageError(`--html takes the page to write, and "${html}" looks like a transcript`)
  }
  const budget = tokensOf("budget", values.budget)
  const window = values.window === undefined ? budget : tokensOf("window", values.window)
  const only = values.only?.split(",").map((name) => name.trim())
  return { paths, budget, window, model, strategies, probes, only, html, json }
}
