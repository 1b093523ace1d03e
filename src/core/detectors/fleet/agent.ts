// The operator that watches each agent's ended tasks, and its silences.
import type { Context, Operator } from '../../engine/operator.ts';
import type { Command } from '../../records/commands.ts';
import { keyOf, pick, type Scope } from '../../records/dimensions.ts';
import type { SettledTask } from '../../records/facts.ts';
import type { Cleared, Signal } from '../../records/signals.ts';
import { DAY, floorTo, MINUTE, SECOND } from '../../records/time.ts';
import { concerns } from '../../anomalies/subject.ts';
import { compileWhere } from '../../where.ts';
import { createLocalClock, isHistory } from './calendar.ts';
import { clearing, memberOf } from './member.ts';
import { pulseOf } from './pulse.ts';
import type { FleetMembers, FleetSettings } from './settings.ts';
import { absorb } from './shift/absorb.ts';
import type { Baseline } from './shift/baseline.ts';
import { endEpisode, overdueReason } from './shift/episode.ts';
import { GAUGES } from './shift/gauges.ts';
import { emptyInbox, type Inbox, post, samplesIn } from './shift/inbox.ts';
import { isWide } from './shift/roster.ts';
import { type Sample, sampleOf } from './shift/sample.ts';
import { emptyRecent, type Recent, type Watch } from './shift/state.ts';
import { publishStates, stateOf } from './shift/states.ts';
import { emptyPace, expectationOf, hear, nextLook, type Pace, silenceSignal } from './silence.ts';

const SERIES = ['agent', 'environment'];
const SCOPE = [...SERIES, 'service'];
/** New tasks wait for the next multiple of this, and are then judged together. */
const BEAT = 10 * SECOND;
/** A very busy agent is judged sooner, which keeps its inbox small. */
const FULL_INBOX = 500;
const PUBLISH_EVERY = 5 * MINUTE;
const [FORGET_AFTER, FORGET_UNREADY_AFTER] = [35 * DAY, 7 * DAY];

interface Agent {
  scope: Scope;
  recent: Recent;
  pace: Pace;
  activeAt: number;
  /** The gauges whose states have been published, those states, and when. */
  shown: Set<number>;
  states: string;
  publishedAt: number;
}

type Message = { scope: Scope; sample: Sample } | { accept: Scope };

export function createAgentWatch(
  fleet: FleetSettings,
  builtIn: FleetMembers,
  timeZone: string,
): Operator<SettledTask | Command, Message, Signal> {
  const isWatched = compileWhere(fleet.where);
  const localOf = createLocalClock(timeZone);
  const members = GAUGES.map(({ id }) => memberOf(id, builtIn, fleet));
  const silence = memberOf('rate/silence', builtIn, fleet);

  function endSilence({ pace, scope }: Agent, context: Context<Signal>, reason: Cleared['reason']): void {
    if (pace.firedAt !== undefined)
      context.emit(clearing('rate/silence', { series: context.key, about: 'agent', scope }, reason));
    pace.firedAt = undefined;
  }

  /** Gives the time at which to look again. */
  function checkSilence(agent: Agent, context: Context<Signal>): number | undefined {
    const { pace, scope } = agent;
    if (pace.firedAt !== undefined) {
      if (context.now < pace.firedAt + fleet.accept_after) return pace.firedAt + fleet.accept_after;
      endSilence(agent, context, 'accepted');
    }
    if (pace.isReported) return undefined;
    const expectation = silence?.watches(scope) && expectationOf(pace, silence.settings);
    if (!silence || !expectation) return undefined;
    const heard = pulseOf(context.store).listened - pace.listened;
    const next = nextLook(pace, expectation, heard, context.now);
    if (heard < expectation.limit || next === undefined) return next;
    context.emit(silenceSignal(silence, { series: context.key, scope }, pace, expectation, heard));
    pace.firedAt = context.now;
    pace.isReported = true;
    return context.now + fleet.accept_after;
  }

  function takeInbox(agent: Agent, watch: Watch, inbox: Inbox, context: Context<Signal>): void {
    const { listened, deafUntil } = pulseOf(context.store);
    // A task that lost its end to our own downtime, or to the end of a file, did not fail.
    const known = samplesIn(inbox).filter(({ abandoned, end }) => !abandoned || end > deafUntil);
    for (const { abandoned, end } of known) {
      if (abandoned || isHistory(end, context.now)) continue;
      hear(agent.pace, context.now, listened, localOf);
      endSilence(agent, context, 'recovered');
    }
    agent.activeAt = context.now;
    absorb(watch, known);
  }

  /** Gives the time at which to publish what has not been. */
  function publish(agent: Agent, watch: Watch): number | undefined {
    const states = GAUGES.map((_, index) => stateOf(watch, index)).join();
    const due = floorTo(agent.publishedAt, MINUTE) + (agent.recent.episode ? MINUTE : PUBLISH_EVERY);
    if (states === agent.states && agent.publishedAt >= agent.activeAt) return undefined;
    if (states === agent.states && watch.now < due) return due;
    publishStates(watch, agent.shown);
    agent.states = states;
    agent.publishedAt = watch.now;
    return undefined;
  }

  /** Does whatever is due for one agent, and sets its timer for the next thing that will be. */
  function attend(context: Context<Signal>, accept?: Scope): void {
    const { key, store, now } = context;
    const inboxes = store.table<Inbox>('fleet.inbox');
    const agents = store.table<Agent>('fleet.agent');
    const baselines = store.table<Baseline>('fleet.baseline');
    const inbox = inboxes.get(key);
    const agent = agents.get(key) ?? (inbox && newAgent(inbox.scope));
    if (!agent) return;
    const { recent } = agent;
    if (
      isWide(recent.roster) &&
      inbox &&
      !accept &&
      inbox.size < FULL_INBOX &&
      now < floorTo(agent.activeAt, MINUTE) + MINUTE
    )
      return context.wakeAt(floorTo(agent.activeAt, MINUTE) + MINUTE);
    const watch: Watch = {
      series: key,
      scope: agent.scope,
      now,
      recent,
      baseline: baselines.get(key),
      hasLearned: false,
      fleet,
      members: members.map((member) => (member?.watches(agent.scope) ? member : undefined)),
      localOf,
      emit: (signal) => context.emit(signal),
      publish: (state) => context.publish(state),
    };
    if (inbox) {
      inboxes.delete(key);
      takeInbox(agent, watch, inbox, context);
    }
    if (accept && concerns(accept, agent.scope)) {
      endEpisode(watch, 'accepted');
      endSilence(agent, context, 'accepted');
    }
    const reason = overdueReason(watch, agent.activeAt);
    if (reason) endEpisode(watch, reason);

    const forgetAt =
      agent.activeAt +
      Math.max(fleet.accept_after + DAY, recent.isReady ? FORGET_AFTER : FORGET_UNREADY_AFTER);
    if (now >= forgetAt) {
      publishStates(watch, agent.shown, true);
      agents.delete(key);
      baselines.delete(key);
      return;
    }
    const times = [
      forgetAt,
      checkSilence(agent, context),
      publish(agent, watch),
      recent.episode && recent.episode.openedAt + fleet.accept_after,
    ];
    context.wakeAt(Math.min(...times.map((time) => time ?? Infinity)));
    agents.put(key, agent);
    if (watch.hasLearned && watch.baseline) baselines.put(key, watch.baseline);
  }

  return {
    name: 'fleet.agent',
    reads: ['task', 'command'],
    route(record, send) {
      if (record.kind === 'command') {
        if (record.action === 'accept') send(keyOf(record.scope, SERIES), { accept: record.scope });
      } else if (record.revision === 1 && !record.retracted && isWatched(record.dimensions)) {
        const scope = pick(record.dimensions, SCOPE);
        send(keyOf(scope, SERIES), { scope, sample: sampleOf(record) });
      }
    },
    receive(message, context) {
      if ('accept' in message) return attend(context, message.accept);
      const inboxes = context.store.table<Inbox>('fleet.inbox');
      const waiting = inboxes.get(context.key);
      const inbox = waiting ?? emptyInbox(message.scope);
      post(inbox, message.sample);
      inboxes.put(context.key, inbox);
      if (inbox.size === FULL_INBOX) context.wakeAt(context.now + 1);
      else if (!waiting) context.wakeAt(floorTo(context.now, BEAT) + BEAT);
    },
    wake: (context) => attend(context),
  };
}

function newAgent(scope: Scope): Agent {
  return {
    scope,
    recent: emptyRecent(),
    pace: emptyPace(),
    activeAt: 0,
    shown: new Set(),
    states: '',
    publishedAt: 0,
  };
}
