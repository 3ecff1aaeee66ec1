/** Finds a model in `@pydantic/genai-prices`, under any spelling of its id. */
import { calcPrice, findProvider, type ModelInfo, type Provider } from "@pydantic/genai-prices"
import type { ModelId } from "./modelId.js"

const findModel = (provider: Provider | undefined, ids: readonly string[]): ModelInfo | undefined => {
  if (provider === undefined) return undefined
  for (const id of ids) {
    try {
      // The registry offers no look-up but through a price calculation.
      const model = calcPrice({}, id, { providerId: provider.id })?.model
      if (model !== undefined) return model
    } catch {
      // An app can load its own data into the registry. An entry that cannot be read counts as missing.
    }
  }
  return undefined
}

/** What the registry holds for the host that the id names, and then for the maker. */
export const entriesOf = ({ hosts, spellings, name }: ModelId): ModelInfo[] => {
  const named = hosts.map((providerId) => findProvider({ providerId }))
  // `vendor/model` is OpenRouter's spelling, unless the vendor is a host that knows the model.
  const openRouter = spellings.some((id) => id.includes("/")) ? [findProvider({ providerId: "openrouter" })] : []
  const hosted = [...named, ...openRouter].map((provider) => findModel(provider, spellings)).find(Boolean)
  const maker = findProvider({ modelId: name })
  // A fine-tune, `ft:base:owner:…`, has a price of its own and the window of its base.
  const tuned = hosts.includes("ft") ? findModel(maker, [`ft:${name}`]) : undefined
  const made = findModel(maker, [name, name.replace(/(?:-latest|-20\d\d-?\d\d-?\d\d)?(?::.*)?$/, "")])
  return [hosted, tuned, made].filter((entry) => entry !== undefined)
}
