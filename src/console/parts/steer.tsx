// Each action asks once, in a dialog that says what it will do, and records who and why.
import type { JSX } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Scope } from '../../core/records/dimensions.ts';
import type { RecordedAction } from '../../view/shapes/anomalies.ts';
import { href } from '../lib/address.ts';
import { request, token } from '../lib/api.ts';
import { useStatus } from '../lib/data.ts';
import { capital } from '../lib/format.ts';
import { news } from '../lib/live.ts';
import { rememberedStore, Store, useStore } from '../lib/store.ts';
import { Notice } from './layout.tsx';
import { Chips, Name } from './names.tsx';
import { TokenField } from './token.tsx';

type Kind = RecordedAction['action'];

export interface Intent {
  kind: Kind;
  anomaly?: string;
  scope?: Scope;
  /** Values that could narrow the scope further. */
  narrower?: Scope;
}

export const WORDS: Record<Kind, { verb: string; done: string; effect: string }> = {
  acknowledge: {
    verb: 'Acknowledge',
    done: 'Acknowledged',
    effect: 'Tells the others that you are on it. It stays open until it recovers.',
  },
  accept: {
    verb: 'Accept as normal',
    done: 'Accepted as normal',
    effect: 'Resolves the anomaly, and makes the present level the baseline.',
  },
  silence: {
    verb: 'Silence',
    done: 'Silenced',
    effect: 'Anomalies in this scope are still recorded, but no router is told.',
  },
  unsilence: {
    verb: 'End silence',
    done: 'Silence ended',
    effect: 'Routers hear of anomalies in this scope again.',
  },
  pause: {
    verb: 'Pause',
    done: 'Paused',
    effect: 'Stops the agents that use the guard or ask for a verdict with all of these values.',
  },
  resume: {
    verb: 'Resume',
    done: 'Resumed',
    effect: 'Lifts pauses and detectors’ stops on this scope. A budget that is used up stays in force.',
  },
};

const DURATIONS = { '15m': '15 minutes', '1h': '1 hour', '4h': '4 hours', '1d': '1 day', '7d': '7 days' };

const asking = new Store<Intent | undefined>(undefined);
const outcome = new Store('');
const person = rememberedStore('person');

export function SteerButton({
  look = '',
  ...intent
}: Intent & { look?: 'primary' | 'danger' | '' }): JSX.Element | null {
  if (useStatus().host === 'replay') return null;
  return (
    <button type="button" class={`button ${look}`} onClick={() => asking.set(intent)}>
      {WORDS[intent.kind].verb}
    </button>
  );
}

function ScopeFields({ scope, narrower }: Intent): JSX.Element {
  const choices = Object.entries({ ...scope, ...narrower });
  return (
    <fieldset>
      <legend>Scope</legend>
      {choices.map(([name, value]) => (
        <label class="choice" key={name}>
          <input
            type="checkbox"
            name={`scope.${name}`}
            value={value}
            defaultChecked={name in (scope ?? {})}
          />
          <span class="muted">{name}</span> <Name text={value} />
        </label>
      ))}
      {choices.length === 0 &&
        ['agent', 'customer', 'environment'].map((name) => (
          <label key={name}>
            {capital(name)} <input name={`scope.${name}`} placeholder="Any" />
          </label>
        ))}
      {choices.length === 0 && (
        <label class="choice">
          <input type="checkbox" name="everything" /> Every agent and customer
        </label>
      )}
    </fieldset>
  );
}

function bodyOf({ kind, anomaly, scope }: Intent, form: FormData): object {
  const text = (name: string): string | undefined => String(form.get(name) ?? '').trim() || undefined;
  const body = {
    by: text('by') ?? 'console',
    reason: text('reason'),
    verdict: text('verdict'),
    duration: text('duration'),
  };
  if (anomaly) return body;
  if (kind !== 'pause' && kind !== 'silence') return { ...body, scope };
  const chosen = [...form].filter(([name, value]) => name.startsWith('scope.') && value !== '');
  if (chosen.length === 0 && !form.has('everything')) throw new Error('Choose what it applies to.');
  return {
    ...body,
    scope: Object.fromEntries(chosen.map(([name, value]) => [name.slice('scope.'.length), value])),
  };
}

function Dialog({ intent }: { intent: Intent }): JSX.Element {
  const { kind, anomaly, scope } = intent;
  const { can_steer } = useStatus();
  const dialog = useRef<HTMLDialogElement>(null);
  const [state, setState] = useState<{ busy?: boolean; error?: string }>({});
  const isTimed = kind === 'pause' || kind === 'silence';
  useLayoutEffect(() => dialog.current?.showModal(), []);

  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement);
    const earlierToken = token.value;
    person.set(String(form.get('by')));
    setState({ busy: true });
    try {
      const body = JSON.stringify(bodyOf(intent, form));
      if (form.has('token')) token.set(String(form.get('token')).trim());
      await request(href(anomaly ? `/v1/anomalies/${anomaly}/${kind}` : `/v1/${kind}`), {
        method: 'POST',
        body,
      });
      news.set({ urgent: true });
      outcome.set(`${WORDS[kind].done}.`);
      setTimeout(() => outcome.set(''), 4000);
      dialog.current?.close();
    } catch (error) {
      token.set(earlierToken);
      setState({ error: (error as Error).message });
    }
  }

  return (
    <dialog ref={dialog} onClose={() => asking.set(undefined)} aria-labelledby="dialog-title">
      <form class="form" onSubmit={submit}>
        <h2 id="dialog-title">{WORDS[kind].verb}</h2>
        <p class="muted">{WORDS[kind].effect}</p>
        {isTimed ? <ScopeFields {...intent} /> : scope && <Chips scope={scope} plain />}
        {kind === 'pause' && (
          <label>
            What stops
            <select name="verdict">
              {!scope?.task_id && !scope?.trace_id && (
                <option value="stop_spawning">New tasks and sub-agents</option>
              )}
              <option value="kill">Everything, running tasks too</option>
            </select>
          </label>
        )}
        {isTimed && (
          <label>
            For
            <select name="duration">
              {kind === 'pause' && <option value="">Until resumed</option>}
              {Object.entries(DURATIONS).map(([value, label]) => (
                <option value={value}>{label}</option>
              ))}
            </select>
          </label>
        )}
        <label>
          Your name <input name="by" maxLength={200} defaultValue={person.value} autoComplete="name" />
        </label>
        <label>
          Reason <input name="reason" maxLength={2000} placeholder="Optional" autoComplete="off" />
        </label>
        {!can_steer && <TokenField label="A token that may steer" />}
        {state.error && <Notice tone="critical">{state.error}</Notice>}
        <div class="row end">
          <button type="button" class="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button class={`button ${kind === 'pause' ? 'danger' : 'primary'}`} disabled={state.busy}>
            {WORDS[kind].verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}

/** Lives outside the pages, so that a live update cannot close a dialog that is being filled in. */
export function Steering(): JSX.Element {
  const intent = useStore(asking);
  return (
    <>
      {intent && <Dialog intent={intent} />}
      <div class="toast" role="status">
        {useStore(outcome)}
      </div>
    </>
  );
}
