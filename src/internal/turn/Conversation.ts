import type { ModelService } from "#compat"
import type { Messages } from "../history/parts.js"
import { type Learnt, learntIn, type Window } from "../measure/window.js"
import { sameModel } from "../providers/modelId.js"
import type { Payer } from "../report/usage.js"

/** What a conversation keeps between requests, besides its history. */
export interface Conversation extends Payer {
  /** It reaches the history with the next response. */
  learnt?: Learnt | undefined
  /** The newest limit, while the name of the model that showed it is only presumed. */
  unclaimed?: { readonly service: ModelService; readonly limit: number } | undefined
  /** Who answers when no model is named, so that an override for one request is not presumed for the next. */
  usual?: { readonly service: ModelService; readonly model: string | undefined }
}

/** What the conversation knows of the model behind `service`. */
export const knowledgeOf = (self: Conversation, transcript: Messages, service?: ModelService) => {
  if ((self.learnt?.limits ?? self.learnt?.maxBytes) === undefined) self.learnt = learntIn(transcript)
  return {
    learnt: self.learnt!,
    usualModel: service === undefined || service === self.usual?.service ? self.usual?.model : undefined
  }
}

/** If no model was named, a new limit is held until the next response says which model it belongs to. */
export const noteLimit = (self: Conversation, service: ModelService, window: Window, limit: number): void => {
  self.unclaimed = window.named ? undefined : { service, limit }
}

/** Notes the response of a model that calls itself `reported`, and gives the name to store with it. */
export const identify = (
  self: Conversation,
  service: ModelService,
  window: Window,
  reported: string | undefined
): string | undefined => {
  // A deployment or an alias answers under another name, and later requests will use the caller's again.
  if (window.named) return reported !== undefined && sameModel(reported, window.model!) ? reported : window.model
  const model = reported ?? window.model
  self.usual = { service, model }
  if (self.unclaimed?.service === service) {
    const { [window.model ?? ""]: _, "": __, ...others } = self.learnt?.limits ?? {}
    self.learnt = { ...self.learnt, limits: { ...others, [model ?? ""]: self.unclaimed.limit } }
    self.unclaimed = undefined
  }
  return model
}
