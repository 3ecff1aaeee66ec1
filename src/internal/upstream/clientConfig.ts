import type * as Context from "effect/Context"
import { contextFromMap, servicesOf } from "#compat"

/**
 * The keys under which each provider package reads a `withConfigOverride`. They are read by name so that none of
 * those packages has to be installed.
 */
const RESPONSES_CONFIG = "@effect/ai-openai/OpenAiLanguageModel/Config"
const COMPATIBLE_CONFIG = "@effect/ai-openai-compat/OpenAiLanguageModel/Config"
const OPENROUTER_CONFIG = "@effect/ai-openrouter/OpenRouterLanguageModel/Config"
const CONFIG_KEYS: Readonly<Record<string, string>> = {
  "@effect/ai-anthropic/AnthropicLanguageModel/Config": "anthropic",
  [RESPONSES_CONFIG]: "openai",
  [COMPATIBLE_CONFIG]: "openai",
  "@effect/ai-google/GoogleLanguageModel/Config": "google",
  "@effect/ai-amazon-bedrock/AmazonBedrockLanguageModel/Config": "amazon-bedrock",
  [OPENROUTER_CONFIG]: "openrouter"
}
const CONFIGS = Object.entries(CONFIG_KEYS)

interface Override {
  readonly model?: string
  readonly modelId?: string
  readonly max_tokens?: number
  readonly max_output_tokens?: number
  readonly max_completion_tokens?: number
  readonly generationConfig?: { readonly maxOutputTokens?: number }
  readonly inferenceConfig?: { readonly maxTokens?: number }
}

/** What the context says about the model that a request goes to. */
export interface Destination {
  readonly provider: string | undefined
  /** The caller's own object, whose fields may change from one request to the next. */
  readonly override: Override
  /** The model that Effect 4's `Model` layer names. */
  readonly model: string | undefined
}

const STATED = "effect-compaction/Destination"

/** The context of a request that goes through no client of Effect's, and whose adapter says where to. */
export const withDestination = (context: Context.Context<never>, destination: Destination): Context.Context<never> =>
  contextFromMap(new Map(servicesOf(context)).set(STATED, destination))

export const destinationOf = (context: Context.Context<never>): Destination => {
  const services = servicesOf(context)
  if (services.has(STATED)) return services.get(STATED) as Destination
  const named = (v3: string, v4: string) => (services.get(v3) ?? services.get(v4)) as string | undefined
  const provider = named("@effect/ai/Model/ProviderName", "effect/ai/Model/ProviderName")
  const key = CONFIGS.find(([key, owner]) => services.has(key) && (provider ?? owner) === owner)?.[0]
  return {
    provider,
    override: (key === undefined ? {} : services.get(key)) as Override,
    model: named("@effect/ai/Model/ModelName", "effect/ai/Model/ModelName")
  }
}

export const modelIn = (override: Override): string | undefined => override.model ?? override.modelId

export const outputLimitIn = (override: Override): number | undefined =>
  override.max_tokens ??
  override.max_output_tokens ??
  override.max_completion_tokens ??
  override.generationConfig?.maxOutputTokens ??
  override.inferenceConfig?.maxTokens

/** The context with `settings` in place of the caller's config overrides, whichever provider reads them. */
export const withSettings = (context: Context.Context<never>, settings: object | undefined): Context.Context<never> => {
  const services = new Map(servicesOf(context))
  for (const [key] of CONFIGS) {
    if (settings === undefined) services.delete(key)
    else services.set(key, settings)
  }
  return contextFromMap(services)
}

/**
 * Where each client takes an output limit. Anthropic's always sends one, which must stay above a thinking budget that
 * cannot be read from here. Google's and Bedrock's nest it in an object that also holds the model's other settings.
 */
const OUTPUT_LIMIT_FIELDS = [
  [RESPONSES_CONFIG, "max_output_tokens"],
  [COMPATIBLE_CONFIG, "max_output_tokens"],
  [OPENROUTER_CONFIG, "max_tokens"]
] as const

/** The context in which a reply takes at most this many tokens, for the clients that can safely be told so. */
export const withOutputLimit = (context: Context.Context<never>, tokens: number): Context.Context<never> => {
  const services = new Map(servicesOf(context))
  for (const [key, field] of OUTPUT_LIMIT_FIELDS) {
    services.set(key, { ...(services.get(key) as Override), [field]: tokens })
  }
  return contextFromMap(services)
}

/** The limit that `withSettings` or `withOutputLimit` has set, for an adapter to pass on. */
export const outputLimitSetIn = (context: Context.Context<never>): number | undefined =>
  outputLimitIn(servicesOf(context).get(COMPATIBLE_CONFIG) ?? {})

/** The output limit that a summariser's settings give, in any client's spelling. */
export const outputLimitAmong = (settings: Readonly<Record<string, unknown>> = {}): number | undefined => {
  const limit = outputLimitIn(settings)
  return typeof limit === "number" ? limit : undefined
}

/** The context in which OpenAI's Responses API writes as little as it can be told to. */
export const withShortestReply = (context: Context.Context<never>): Context.Context<never> => {
  const services = new Map(servicesOf(context))
  return contextFromMap(
    services.set(RESPONSES_CONFIG, { ...(services.get(RESPONSES_CONFIG) as Override), max_output_tokens: 16 })
  )
}

/** Effect 4's `ResponseIdTracker`, which knows the messages that a server holds by their identity. */
export const responseIdTrackerIn = (context: Context.Context<never>): { clearUnsafe(): void } | undefined =>
  servicesOf(context).get("effect/ai/ResponseIdTracker") as { clearUnsafe(): void } | undefined
