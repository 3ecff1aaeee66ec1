/** What importing the root adds to importing Effect, each time in a new process. */
import { execFileSync } from "node:child_process"
import { fileURLToPath } from "node:url"
import { figure, median, table } from "../timing.js"

const timeImports = (first: ReadonlyArray<string>): ReadonlyArray<number> => {
  const code = `
    const start = performance.now()
    await Promise.all(${JSON.stringify(first)}.map((name) => import(name)))
    const middle = performance.now()
    await import("effect-compaction")
    console.log(JSON.stringify([middle - start, performance.now() - middle]))`
  const cwd = fileURLToPath(new URL("../../../../..", import.meta.url))
  return JSON.parse(execFileSync(process.execPath, ["--input-type=module", "-e", code], { cwd, encoding: "utf8" }))
}

export const run = async (): Promise<void> => {
  const samples = Array.from({ length: 11 }, () => timeImports(["effect", "@effect/ai"]))
  const [base, added] = [0, 1].map((at) => median(samples.map((sample) => sample[at]!)))
  table("Import time (ms)", ["effect and @effect/ai", "The root, after them", "Added"])(
    figure(base!),
    figure(added!),
    `${Math.round((100 * added!) / base!)}%`
  )
}
