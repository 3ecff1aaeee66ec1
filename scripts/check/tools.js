import { spawnSync } from "node:child_process"
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"

export const root = join(import.meta.dirname, "../..")
export const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"))

/** What a user of one major can import, such as `effect-compaction/v4/testing`. */
export const entriesFor = (major) =>
  Object.keys(manifest.exports)
    .filter((subpath) => subpath !== "./package.json" && subpath.startsWith("./v4") === (major === 4))
    .map((subpath) => manifest.name + subpath.slice(1))

/** A new folder that is removed when the process ends. */
export const scratch = (prefix = join(tmpdir(), "effect-compaction-")) => {
  const folder = mkdtempSync(prefix)
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }))
  return folder
}

export const attempt = (cwd, command, ...args) => {
  const result = spawnSync(command, args, { cwd, encoding: "utf8", timeout: 600_000 })
  if (result.error) throw result.error
  return result
}

/** Returns a command's standard output, or throws with all that it printed. */
export const run = (cwd, command, ...args) => {
  const { status, stderr, stdout } = attempt(cwd, command, ...args)
  if (status !== 0) throw new Error(`${command} ${args.join(" ")} exited with ${status}\n${stdout}${stderr}`)
  return stdout
}

/** Builds and packs the working tree, and returns the tarball's path. */
export const pack = () => {
  const folder = scratch()
  run(root, "npm", "pack", "--pack-destination", folder)
  return join(folder, `${manifest.name}-${manifest.version}.tgz`)
}

/** The TypeScript blocks of a Markdown text. `line` is that of the opening fence, counted from 1. */
export const blocksOf = (markdown) =>
  Array.from(markdown.matchAll(/^( *)(`{3,})(?:ts|typescript)\b.*\n([^]*?)^ *\2/gm), (match) => ({
    line: markdown.slice(0, match.index).split("\n").length,
    code: match[3].replace(new RegExp(`^${match[1]}`, "gm"), "")
  }))

/** Type-checks a folder under this configuration, and gives each error with its file and its explanation. */
export const typeErrors = (folder, config) => {
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(config))
  const { status, stderr, stdout } = attempt(
    folder,
    join(root, "node_modules/.bin/tsc"),
    "--noEmit",
    "--pretty",
    "false"
  )
  const errors = stdout.split(/\n(?=\S)/).filter((error) => error.trim() !== "")
  if (status !== 0 && errors.length === 0) throw new Error(`tsc exited with ${status}\n${stderr}`)
  return errors
}

/** Ends the process if there are problems, and lists them. */
export const expectNone = (problems) => {
  if (problems.length === 0) return
  console.error(problems.join("\n"))
  process.exit(1)
}
