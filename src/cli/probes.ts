import { basename } from "node:path"
import type * as Eval from "../testing/Eval.js"
import { checkProbesByRun } from "../testing/replay/probes.js"
import { UsageError } from "./args.js"
import { readText } from "./files.js"
import { messageOf } from "./format.js"

type Probes = ReadonlyArray<Eval.Probe>

const parse = (text: string): unknown => {
  try {
    return JSON.parse(text)
  } catch (error) {
    throw new Error(`not JSON: ${messageOf(error)}`, { cause: error })
  }
}

/** The probes of each of `files` that has any. A key is a file's path as given, or else its name. */
export const readProbes = async (path: string, files: ReadonlyArray<string>): Promise<ReadonlyMap<string, Probes>> => {
  const owner = `--probes ${path}`
  const given = await readText(path)
    .then(parse)
    .catch((error) => Promise.reject(new UsageError(`${owner}: ${messageOf(error)}`)))
  try {
    checkProbesByRun(owner, given)
  } catch (error) {
    throw new UsageError(messageOf(error))
  }
  const byKey = new Map(Object.entries(given as Record<string, Probes>))
  const byFile = new Map<string, Probes>()
  for (const file of files) {
    const probes = byKey.get(file) ?? byKey.get(basename(file))
    if (probes !== undefined) byFile.set(file, probes)
  }
  if (byFile.size === 0 && files[0] !== undefined) {
    throw new UsageError(`${owner}: no key is the name of a file to replay, such as "${basename(files[0])}"`)
  }
  return byFile
}
