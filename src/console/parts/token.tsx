import type { JSX } from 'preact';
import { token } from '../lib/api.ts';
import { Notice, Page } from './layout.tsx';

export function TokenField({ label }: { label: string }): JSX.Element {
  return (
    <label>
      {label}
      <input name="token" type="password" required pattern="\s*[!-~]+\s*" autoComplete="current-password" />
    </label>
  );
}

function signIn(event: Event): void {
  event.preventDefault();
  token.set(String(new FormData(event.currentTarget as HTMLFormElement).get('token')).trim());
}

export function SignIn({ refusal }: { refusal: string }): JSX.Element {
  return (
    <div class="narrow">
      <Page title="Sign in">
        <form class="card form" onSubmit={signIn}>
          <p class="muted">
            This service asks for a token from <code>service.auth.read</code>, or from{' '}
            <code>service.auth.steer</code> to act as well. It is kept in this browser.
          </p>
          <TokenField label="Token" />
          {token.value && <Notice tone="critical">{refusal}</Notice>}
          <button class="button primary">Sign in</button>
        </form>
      </Page>
    </div>
  );
}
