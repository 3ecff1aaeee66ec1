import { writeFile } from "node:fs/promises"
import { basename, resolve } from "node:path"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Eval from "../testing/Eval.js"
import { TranscriptError } from "../testing/TranscriptError.js"
import type { Args } from "./args.js"
import { CAVEAT } from "./columns.js"
import { filesAt, readTranscript } from "./files.js"
import { type CompactionData, Compactions } from "./html/Compactions.js"
import { pageOf } from "./html/page.js"
import { readProbes } from "./probes.js"
import { showProgress } from "./progress.js"
import { LONG_RUN, type Report, rowOf, type Run, type RunRow, totalsOf } from "./report.js"
import { type Strategies, strategiesFor } from "./strategies.js"
import { textOfReport } from "./terminalReport.js"
import { complain, print } from "./terminal.js"
import { jsonOf, messageOf, whole } from "./format.js"

/** The exact tokenizer, if its optional peer is installed. */
const exactTokenizer = (): Promise<Layer.Layer<never> | undefined> =>
  import("../tiktoken.js").then(
    ({ layer }) => layer,
    (error: NodeJS.ErrnoException) => (error.code === "ERR_MODULE_NOT_FOUND" ? undefined : Promise.reject(error))
  )

interface Job {
  readonly file: string
  /** Whether the command line names it, and not only a folder above it. */
  readonly named: boolean
  readonly options: Eval.ReplayOptions
  readonly compactions: Compactions | undefined
  readonly onStage: (stage: string) => void
}

/** Agents keep settings and indexes beside their sessions. */
const isOtherFile = (error: unknown): boolean =>
  error instanceof TranscriptError && (error.reason === "NotTranscript" || error.reason === "Empty")

const replayFile = async (
  { compactions, file, named, onStage, options }: Job,
  strategies: Strategies,
  tokenizer: Layer.Layer<never>
): Promise<Run | undefined> => {
  onStage("reading")
  const transcript = await readTranscript(file, compactions === undefined ? "scores" : "page").catch((error) =>
    !named && isOtherFile(error) ? complain(`${file}: skipped, ${messageOf(error)}`) : Promise.reject(error)
  )
  if (transcript === undefined) return undefined
  const { format, prompt, warnings } = transcript
  for (const warning of warnings) complain(`${file}: warning: ${warning}`)
  const requests = whole(prompt.content.filter(({ role }) => role === "assistant").length)
  const replayAll = Effect.gen(function* () {
    onStage("counting tokens")
    // With no strategies, this only measures the run.
    const { runs } = yield* Eval.compare({ transcript }, {}, { budget: options.budget })
    const rows: Array<RunRow> = []
    for (const [name, strategy] of Object.entries(strategies)) {
      const observe = compactions?.observer()
      const onRequest: Eval.ReplayOptions["onRequest"] = (request, sent, before) => {
        onStage(`${name}, request ${whole(request.index + 1)} of ${requests}`)
        return observe?.(request, sent, before) ?? Effect.void
      }
      rows.push(rowOf(name, yield* Eval.replay(transcript, strategy, { ...options, onRequest })))
    }
    const { tokens } = runs[0]!
    return { file, format, warnings, tokens, inTotals: tokens > LONG_RUN * options.budget, rows }
  })
  return Effect.runPromise(Effect.provide(replayAll, tokenizer))
}

/** Runs the `replay` command, one transcript at a time, and gives its exit status. */
export const replay = async (args: Args): Promise<number> => {
  const { budget, html, model, window } = args
  const strategies = await strategiesFor(args)
  const exact = await exactTokenizer()
  const prices = model === undefined ? Eval.defaultPrices : Eval.pricesOf(model)!

  const errors: Array<Report["errors"][number]> = []
  const attempt = <A>(file: string, work: Promise<A>): Promise<A | undefined> =>
    work.catch((error) => {
      errors.push({ file, cause: messageOf(error) })
      complain(`${file}: ${messageOf(error)}`)
      return undefined
    })

  const files = new Map<string, string>()
  for (const path of args.paths) {
    for (const file of (await attempt(path, filesAt(path))) ?? []) files.set(resolve(file), file)
  }

  // The probes may lie in the folder of the runs.
  if (args.probes !== undefined) files.delete(resolve(args.probes))
  const probes = args.probes === undefined ? undefined : await readProbes(args.probes, [...files.values()])

  const runs: Array<Run> = []
  const shown = new Map<Run, CompactionData>()
  const names = new Set(args.paths.map((path) => resolve(path)))
  let status = ""
  const stopProgress = showProgress(process.stderr, () => status)
  for (const [at, file] of [...files.values()].entries()) {
    const onStage = (stage: string): void => {
      status = `File ${at + 1} of ${files.size}, ${stage}: ${basename(file)}`
    }
    const options = { budget, window, prices, probes: probes?.get(file) }
    const compactions = html === undefined ? undefined : new Compactions()
    const job = { file, named: names.has(resolve(file)), options, compactions, onStage }
    const run = await attempt(file, replayFile(job, strategies, exact ?? Layer.empty))
    if (run === undefined) continue
    runs.push(run)
    if (compactions !== undefined) shown.set(run, compactions.data(files.size))
  }
  stopProgress()

  const tokenizer = exact === undefined ? "estimator" : "o200k_base"
  const totals = totalsOf(runs)
  const report: Report = { note: CAVEAT, budget, window, tokenizer, model, prices, totals, runs, errors }
  if (html !== undefined && runs.length > 0) await attempt(html, writeFile(html, pageOf(report, shown)))
  const printed = await print(args.json ? `${jsonOf(report)}\n` : runs.length > 0 ? textOfReport(report) : "")
  return printed && runs.length > 0 && errors.length === 0 ? 0 : 1
}
