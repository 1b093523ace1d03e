// One column of short blocks, with what matters first, so that it reads on a phone.
import type { DigestEvent } from '../core/records/digest.ts';
import type { AnomalyEvent, Severity } from '../core/records/events.ts';
import { formatCost } from '../core/records/omissions.ts';
import { SECOND } from '../core/records/time.ts';
import { clip, describeAction, describeCauses, describeScope, examplesOf, phaseOf } from './wording.ts';

const MAX_HEADER = 150;
const MAX_TEXT = 3000;
const MAX_FACT = 600;

const HEADINGS: Record<Severity, string> = {
  info: '🔵 Info',
  warning: '🟠 Warning',
  critical: '🔴 Critical',
};

/** Escapes Slack's three control characters. Slack's length limits apply to the escaped text. */
function escape(text: string, length: number): string {
  const escaped = text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
  return clip(escaped, length).replace(/&\w*…$/, '…');
}

/** Text from spans is only ever plain: Slack finds no mention, link or format in it. */
const plain = (text: string, length: number): object => ({
  type: 'plain_text',
  text: escape(text, length),
  emoji: false,
});

const markup = (text: string): object => ({ type: 'mrkdwn', text, verbatim: true });

function link(url: string, ownText: string): string {
  return `<${url.replace(/[<>|\s]/g, encodeURIComponent).replaceAll('&', '&amp;')}|${ownText}>`;
}

function headingOf(event: AnomalyEvent): string {
  const { data } = event;
  const phase = phaseOf(event);
  if (phase === 'resolved') return `✅ Resolved (${data.reason ?? 'recovered'})`;
  return phase === 'updated' ? `${HEADINGS[data.severity]}, updated` : HEADINGS[data.severity];
}

function factsOf({ data }: AnomalyEvent): string[] {
  const facts = {
    'Excess spend': data.excess_usd ? formatCost(data.excess_usd, data) : '',
    Cause: describeCauses(data).join(', '),
    Action: data.reason ? '' : describeAction(data),
    'Acknowledged by': data.acknowledged?.by,
  };
  return Object.entries(facts).flatMap(([name, value]) =>
    value ? [clip(`${name}: ${value}`, MAX_FACT)] : [],
  );
}

export function slackDigest({ data: { period, lines, url } }: DigestEvent): object {
  // Each heading begins a section, with its items below it.
  const sections = lines
    .map((line) => clip(line.replaceAll('\n', ' '), MAX_FACT))
    .join('\n')
    .split(/\n(?!•)/);
  return {
    text: escape(lines[0] ?? '', MAX_TEXT),
    mrkdwn: false,
    unfurl_links: false,
    blocks: [
      { type: 'header', text: plain(period === 'day' ? 'Daily digest' : 'Weekly digest', MAX_HEADER) },
      ...sections.map((section) => ({ type: 'section', text: plain(section, MAX_TEXT) })),
      { type: 'section', text: markup(link(url, 'Open the console')) },
    ],
  };
}

export function slackMessage(event: AnomalyEvent, traceUrl: string | undefined): object {
  const { data } = event;
  const subject = data.scope.agent ?? data.scope.budget ?? data.scope.service;
  const heading = headingOf(event);
  const facts = factsOf(event);
  const traces = examplesOf(data, traceUrl).flatMap(({ url, cost }, index) =>
    url ? [link(url, `Trace ${index + 1} (${cost})`)] : [],
  );
  const startedAt = Math.floor(Date.parse(data.started_at) / SECOND);
  const scope = describeScope(data.scope);
  return {
    // What a lock screen shows.
    text: escape(`${heading}: ${data.summary}`, MAX_TEXT).replaceAll('@', '@\u200b'),
    mrkdwn: false,
    unfurl_links: false,
    blocks: [
      { type: 'header', text: plain(subject ? `${heading}: ${subject}` : heading, MAX_HEADER) },
      { type: 'section', text: plain(data.summary, MAX_TEXT) },
      ...(facts.length > 0 ? [{ type: 'section', text: plain(facts.join('\n'), MAX_TEXT) }] : []),
      { type: 'section', text: markup([link(data.url, 'Open the anomaly'), ...traces].join('  ·  ')) },
      {
        type: 'context',
        elements: [
          markup(`Since <!date^${startedAt}^{date_short_pretty} {time}|${data.started_at}>`),
          ...(scope ? [plain(scope, MAX_FACT)] : []),
        ],
      },
    ],
  };
}
