/**
 * The speed benchmark. `docs/speed.md` has the method and the figures.
 *
 *     npm run bench -- [section]... [folder of transcripts] [--only <pattern>] [--sizes 100,1000]
 */
import { spawnSync } from "node:child_process"
import { statSync } from "node:fs"
import { cpus, loadavg } from "node:os"
import { parseArgs } from "node:util"
import type { Settings } from "./settings.js"

const SECTIONS = [
  "idle",
  "steady",
  "cut",
  "clear",
  "exact",
  "scale",
  "shapes",
  "chat",
  "auto",
  "background",
  "heap",
  "imports"
]

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: { only: { type: "string" }, sizes: { type: "string" }, child: { type: "string" } }
})
const chosen = positionals.filter((name) => SECTIONS.includes(name))
const [folder, ...extra] = positionals.filter((name) => !SECTIONS.includes(name))
const sizes = values.sizes?.split(",").map(Number)
const isFolder = folder === undefined || statSync(folder, { throwIfNoEntry: false })?.isDirectory()
if (extra.length > 0 || !isFolder || sizes?.some((size) => !Number.isInteger(size / 10) || size <= 0)) {
  console.error("Usage: npm run bench -- [section]... [folder] [--only <pattern>] [--sizes <multiples of 10>]")
  console.error(`Sections: ${SECTIONS.join(", ")}`)
  process.exit(2)
}

if (values.child === undefined) {
  console.log(`${cpus()[0]?.model}, ${cpus().length} cores, Node ${process.version}, load ${loadavg()[0]!.toFixed(2)}`)
  console.log(folder === undefined ? "Generated text" : "Real text")
  // A process each, so that no section inherits another's heap or compiled code.
  for (const section of chosen.length > 0 ? chosen : SECTIONS) {
    const args = ["--expose-gc", "--max-old-space-size=6000", ...process.argv.slice(1), "--child", section]
    if (spawnSync(process.execPath, args, { stdio: "inherit" }).status !== 0) process.exitCode = 1
  }
} else {
  const { textSource } = await import("./text.js")
  const { run } = (await import(`./sections/${values.child}.js`)) as { run: (settings: Settings) => Promise<void> }
  await run({ text: textSource(folder), only: new RegExp(values.only ?? ""), sizes })
}
