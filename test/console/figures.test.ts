import { describe, expect, test } from 'vitest';
import { act, expectUsable, PHONE, rowText, settled, shown, useBrowser } from '../support/browser.ts';
import { BILL, startFleet, THIS_MONTH } from '../support/fleet-in-console.ts';
import { eventually, forTheFile } from '../support/process.ts';

const browse = useBrowser();
const fleet = forTheFile(startFleet);

async function open(context, path, options) {
  const page = await browse(context, fleet.service.api + path, options);
  await settled(page);
  return page;
}

async function visit(page, path) {
  // As a link does, which spares the browser a new start of the console.
  await page.evaluate((to) => (history.pushState(null, '', to), dispatchEvent(new Event('popstate'))), path);
  await settled(page);
}

async function follow(page, name) {
  await page.getByRole('link', { name, exact: true }).first().click();
  await settled(page);
}

async function choose(page, label, option) {
  await page.getByLabel(label).selectOption({ label: option });
  await settled(page);
}

const tile = (page, label) =>
  page
    .locator('.stats > div', { has: page.locator('dt').getByText(label, { exact: true }) })
    .locator('.figure')
    .innerText();

const dollars = (text) => Number(text.match(/\$([\d,.]+)/)?.[1].replaceAll(',', '') ?? 0);

/** Each table of the page, with its rows as objects by heading. */
const tablesOf = (page) =>
  page.locator('main table').evaluateAll((tables) =>
    tables.map((table) => {
      const titles = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
      const read = (row) =>
        Object.fromEntries([...row.cells].map((cell, at) => [titles[at], cell.textContent.trim()]));
      const [rows, total] = [[...table.tBodies[0].rows].map(read), table.tFoot && read(table.tFoot.rows[0])];
      return { label: table.parentElement.ariaLabel, rows, total };
    }),
  );

const tableOf = async (page, label) => (await tablesOf(page)).find((table) => table.label === label);

/** Each figure on show is rounded to the cent. */
function expectSum(parts, whole, where) {
  const sum = parts.reduce((total, part) => total + dollars(part), 0);
  expect(Math.abs(sum - dollars(whole)), `${where}: ${parts} against ${whole}`).toBeLessThan(
    0.0051 * (parts.length + 1),
  );
}

const stormId = () =>
  eventually(
    async () =>
      (await fleet.service.get('/v1/anomalies?agent=invoice-agent&customer=acme')).anomalies.find(
        ({ data }) => !data.scope.trace_id,
      ).subject,
  );

describe('a task', () => {
  test("has its infrastructure in a row, as its customer's page does", async (context) => {
    const page = await open(context, '/tasks/infra');
    expect(await tile(page, 'Cost')).toBe('$1.40');
    expect((await tableOf(page, 'Steps')).rows.map(({ Cost }) => Cost)).toEqual(['$1.40', '$0.75', '$0.65']);
    expect(await rowText(page, 'Infrastructure')).toContain('$0.65');
    await follow(page, 'infra-co');
    expect((await tableOf(page, 'Spend by model')).rows).toMatchObject([
      { Model: 'gpt-4o', Spend: '$0.75' },
      { Model: 'infrastructure', Spend: '$0.65' },
    ]);
  });

  test('of 800 calls has its whole cost at the root, its repeats folded and its dearest calls', async (context) => {
    const page = await open(context, '/tasks/long');
    const [root, repeats, ...rest] = (await tableOf(page, 'Steps')).rows;
    expect([root.Cost, repeats.Cost]).toEqual(['$26.00', '$7.90']);
    expect(repeats.Step).toContain('×790');
    expect(rest.filter(({ Cost }) => Cost === '$1.81')).toHaveLength(10);
    await expectUsable(page);
  });

  test('that is past retention is said to be missing from the list', async (context) => {
    const page = await open(context, '/tasks?range=90d&agent=archivist');
    expect((await tableOf(page, 'Tasks')).rows.map(({ Cost }) => Cost)).toEqual(['$5.00']);
    await shown(page, /kept for 14 days.*lacks 1 older task/);
    await choose(page, 'Range', 'Last 7 days');
    expect(await page.getByText('kept for').count()).toBe(0);
  });

  test('that was sampled is an estimate on Spend, and says what it stands for', async (context) => {
    const page = await open(context, '/spend?by=customer&customer=sampled-co');
    expect(await tile(page, 'Spend')).toBe('~$8.00');
    expect(await rowText(page, 'sampled-co')).toContain('~$8.00');
    await shown(page, 'the figures are estimates');
    await visit(page, '/tasks/sampled');
    await shown(page, 'totals count it 4 times');
  });

  test('that passed a shadow cap in one batch saves no more than its part above the cap', async (context) => {
    const { rows } = await tableOf(await open(context, '/budgets'), 'Shadow stops');
    expect(rows).toMatchObject([{ Task: 'long', Rule: 'threshold/cap' }]);
    expect(dollars(rows[0].Saved)).toBeLessThanOrEqual(6);
  });

  test('has the icon at its right path', async (context) => {
    const page = await open(context, '/tasks');
    await follow(page, 'long');
    const icon = await page.locator('link[rel=icon]').evaluate(({ href }) => href);
    expect(icon).toBe(`${fleet.service.api}/assets/icon.svg`);
  });
});

describe('the range and the zone', () => {
  // A month turns at another moment in each zone, so these tests must not depend on when they run.
  async function openAt(context, path, time) {
    const page = await open(context, '/budgets');
    const status = { ...(await fleet.service.get('/v1/status')), stream_time: time.toISO() };
    await page.route('**/v1/status', (route) => route.fulfill({ json: status }));
    await page.goto(fleet.service.api + path);
    return page;
  }

  test('go with every link', async (context) => {
    const page = await openAt(context, '/spend?by=customer&time_zone=Europe/Berlin', THIS_MONTH);
    await choose(page, 'Range', 'Last month');
    await follow(page, 'monthly-co');
    expect(await tile(page, 'Spend')).toBe('$15.00');
    expect(await page.getByLabel('Before').inputValue()).toBe(THIS_MONTH.toISODate());
    const links = await page.locator('a:not(.skip)').evaluateAll((all) => all.map(({ href }) => href));
    expect(links.filter((link) => !/range=last-month/.test(link) || !/time_zone=/.test(link))).toEqual([]);
  });

  test('are those of Tokyo when a month has turned only there, in the chart too', async (context) => {
    const page = await openAt(context, '/spend?customer=monthly-co', THIS_MONTH.minus({ hours: 2 }));
    await choose(page, 'Range', 'Last month');
    expect(await tile(page, 'Spend')).toBe('$0.00');
    await choose(page, 'Time zone', 'Asia/Tokyo');
    expect(await tile(page, 'Spend')).toBe('$15.00');
    const month = THIS_MONTH.minus({ months: 1 }).setLocale('en-US');
    await shown(page, month.toFormat('LLLL y'));
    const chart = page.getByRole('group', { name: /arrow keys/ });
    for (const key of ['Home', ...Array(10).fill('ArrowRight')]) await chart.press(key);
    await page
      .locator('.readout', { hasText: new RegExp(`${month.toFormat('LLL')} 11.*\\$15\\.00`) })
      .waitFor();
  });

  test('take a typed date as one step for Back', async (context) => {
    const page = await open(context, '/spend?range=7d', { locale: 'en-US' });
    await page.getByLabel('From').focus();
    await page.keyboard.type('11122025', { delay: 30 });
    await page.waitForURL(/from=2025-11-12/);
    await page.goBack();
    expect(page.url()).toBe(`${fleet.service.api}/spend?range=7d`);
  });
});

describe('a table', () => {
  test('sorts and searches all its rows, so a customer who loses money is one click away', async (context) => {
    const page = await open(context, '/spend?by=customer');
    const customers = async () => (await tableOf(page, 'Spend')).rows.map(({ Customer }) => Customer);
    expect(await customers()).not.toContain('lossy-co');
    await follow(page, 'Margin');
    expect((await customers())[0]).toBe('lossy-co');
    await page.getByRole('searchbox').pressSequentially('LER-5');
    await eventually(async () => expect(await customers()).toHaveLength(11));
    await visit(page, '/');
    await follow(page, 'Lowest by customer');
    await follow(page, 'lossy-co');
    expect(await tile(page, 'Margin')).toMatch(/^[-−]\$0\.09/);
    expect((await tableOf(page, 'Budgets')).rows).toMatchObject([{ Limit: '$500.00', Spent: '$0.10' }]);
  });

  test('of tasks or budgets does so too', async (context) => {
    const page = await open(context, '/tasks');
    const first = async (label) => (await tableOf(page, label)).rows[0];
    await follow(page, 'Took');
    expect(await first('Tasks')).toMatchObject({ Task: 'infra' });
    await page.getByRole('searchbox').fill('lossy');
    await eventually(async () => expect(await first('Tasks')).toMatchObject({ Task: 'lossy' }));
    await visit(page, '/budgets?search=filler');
    await follow(page, 'Spent');
    await follow(page, 'Spent');
    expect(await first('Budgets')).toMatchObject({ For: 'customer filler-0-co' });
  });
});

const signed = (text) => (/^[^$]*[-−]/.test(text) ? -1 : 1) * dollars(text);
const sumOf = (texts) => texts.reduce((sum, text) => sum + signed(text), 0);

/** What a page needs before it shows figures, and the sums that are not those of a table of spend. */
const CHECKS = {
  async '/bill'(page) {
    await page.getByLabel('Exports').setInputFiles(BILL);
    await page.getByRole('button', { name: 'Explain the gap' }).click();
    const [billed, counted, gap] = await Promise.all(
      ['Billed', 'Counted', 'Gap'].map((name) => tile(page, name)),
    );
    expect([billed, counted]).toEqual(['$45.50', expect.stringMatching(/^\$(18|33)\.00\+$/)]);
    expect(signed(gap)).toBeCloseTo(dollars(billed) - dollars(counted));
    expect(sumOf(await page.locator('.mendable .excess').allTextContents())).toBeCloseTo(signed(gap));
    const { rows, total } = await tableOf(page, 'By model and charge');
    expect(total).toMatchObject({ Billed: billed, Counted: counted, Gap: gap });
    for (const title of ['Billed', 'Counted', 'Gap'])
      expect(sumOf(rows.map((row) => row[title])), title).toBeCloseTo(signed(total[title]));
  },
  async '/compare?agent=odd-jobs'(page) {
    const [before, after] = [dollars(await tile(page, 'Before')), dollars(await tile(page, 'After'))];
    expect(after - before).toBeCloseTo(0.1, 3);
    expect(parseFloat(await tile(page, 'Change'))).toBeCloseTo(100 * (after / before - 1), 0);
  },
  '/compare?agent=local-agent': (page) => shown(page, 'The cost of the before side is unknown'),
};

describe('with unpriced, sampled and infrastructure cost in the data', () => {
  /** A zero that is not marked as a bound. */
  const PLAIN_ZERO = /(?<!≤ )\$0(?:\.0+)?(?![\d.+])/;

  test('on every page, parts add up to their whole, and nothing unknown reads as $0', async (context) => {
    const page = await open(context, '/?range=90d');
    const paths = new Set([
      '/',
      ...['agent', 'customer&search=u', 'model', 'tool', 'agent,model', 'day'].map((by) => `/spend?by=${by}`),
      ...['odd-jobs', 'local-agent'].flatMap((name) => [`/agent?name=${name}`, `/compare?agent=${name}`]),
      ...['mixed-co', 'unknown-co', 'sampled-co'].map((name) => `/customer?name=${name}`),
      ...['gpt-4o', 'our-llama'].map((name) => `/model?name=${name}`),
      '/tool?name=ocr',
      ...['mixed', 'unknown', 'long'].map((id) => `/tasks/${id}`),
      '/tasks?search=unknown',
      '/budgets?search=unknown',
      '/runs/nightly',
      '/people?team=platform',
      `/anomalies/${await stormId()}`,
    ]);
    const seen = { sums: 0, unknowns: 0 };
    for (const path of paths) {
      await visit(page, `${path}${path.includes('?') ? '&' : '?'}range=90d`);
      await CHECKS[path]?.(page);
      // The navigation names the other pages, so a new one is walked as well.
      const places = page.locator('header nav a, main > .stack > nav a');
      for (const place of await places.evaluateAll((all) => all.map(({ pathname }) => pathname)))
        paths.add(place);
      expect(await page.getByRole('alert').allTextContents(), path).toEqual([]);
      expect(await page.locator('main').innerText(), path).not.toMatch(/NaN|undefined|Infinity/);
      const unknowns = /unknown|local-agent|our-llama/.test(path)
        ? await page.locator('.stats .figure').allInnerTexts()
        : [];
      for (const { label, rows, total } of await tablesOf(page)) {
        const cost = total && ['Spend', 'Cost'].find((title) => title in total);
        if (cost)
          expectSum(
            rows.map((row) => row[cost]),
            total[cost],
            `${label} on ${path}`,
          );
        if (cost) seen.sums++;
        unknowns.push(
          ...rows
            .map((row) => Object.values(row).join(' '))
            .filter((text) => /unknown-co|local-agent|our-llama/.test(text)),
        );
      }
      expect(
        unknowns.filter((text) => PLAIN_ZERO.test(text)),
        path,
      ).toEqual([]);
      seen.unknowns += unknowns.length;
    }
    expect([...paths]).toEqual(
      expect.arrayContaining(['/findings', '/people', '/actions', ...Object.keys(CHECKS)]),
    );
    expect(Math.min(seen.sums, seen.unknowns)).toBeGreaterThan(20);
  });

  test('the same figure, with the same marks, stands on each page that has it', async (context) => {
    const page = await open(context, '/?range=90d');
    const at = async (path, read) => (
      await visit(page, `${path}${path.includes('?') ? '&' : '?'}range=90d`),
      read()
    );
    const tileAt = (path, label = 'Spend') => at(path, () => tile(page, label));
    const cellAt = (path, label, name, title) =>
      at(
        path,
        async () =>
          (await tableOf(page, label)).rows.find((row) => Object.values(row)[0].endsWith(name))[title],
      );

    const all = await tile(page, 'Spend');
    expect(all).toMatch(/^~\$[\d.]+\+$/);
    expectSum(
      (await tableOf(page, 'Agents')).rows.map(({ Spend }) => Spend),
      all,
      'Agents',
    );
    expect((await tableOf(page, 'Spend by model')).total.Spend).toBe(all);
    for (const by of ['customer', 'model']) expect(await tileAt(`/spend?by=${by}`)).toBe(all);

    const agent = await cellAt('/', 'Agents', 'odd-jobs', 'Spend');
    expect([
      await tileAt('/agent?name=odd-jobs'),
      await cellAt('/spend', 'Spend', 'odd-jobs', 'Spend'),
    ]).toEqual([agent, agent]);
    expect(await tileAt('/model?name=gpt-4o')).toBe(await cellAt('/', 'Spend by model', 'gpt-4o', 'Spend'));
    expect([
      await tileAt('/customer?name=mixed-co'),
      await cellAt('/spend?by=customer', 'Spend', 'mixed-co', 'Spend'),
      await cellAt('/budgets?customer=mixed-co', 'Budgets', 'mixed-co', 'Spent'),
      await cellAt('/tasks?customer=mixed-co', 'Tasks', 'mixed', 'Cost'),
      await cellAt('/runs/nightly', 'Parts', 'mixed', 'Cost'),
      await tileAt('/tasks/mixed', 'Cost'),
      await cellAt('/tasks/mixed', 'Steps', 'odd-jobs', 'Cost'),
    ]).toEqual(Array(7).fill('$1.05+'));
    expect([
      await tileAt('/runs/nightly', 'Cost'),
      await cellAt('/people', 'Teams', 'platform', 'Spend'),
      await tileAt('/people?user=engineer-1'),
    ]).toEqual(Array(3).fill('$1.15+'));
  });
});

describe('an anomaly', () => {
  test('for one customer has that scope in its headline, its first tile and its chart', async (context) => {
    const page = await open(context, `/anomalies/${await stormId()}`, PHONE);
    const [, stated] = (await page.locator('h1').innerText()).match(/for acme.* to (\$[\d.]*\d)/);
    // The headline is as old as its event, and the tile goes on. All customers together cost half as much.
    const title = 'Cost per completed task for acme';
    expect(Math.abs(dollars(await tile(page, title)) / dollars(stated) - 1)).toBeLessThan(0.3);
    await page.getByRole('heading', { level: 2, name: title }).waitFor();
    await page.getByRole('group', { name: /arrow keys/ }).press('End');
    expect(dollars(await page.locator('.readout').innerText())).toBeGreaterThan(0.75 * dollars(stated));
    await expectUsable(page);
  });

  test('that is accepted has cost no less in all than it had so far', async (context) => {
    const id = await stormId();
    const page = await open(context, '/anomalies');
    const listed = await page
      .locator('li', { has: page.locator(`a[href$="${id}"]`) })
      .locator('.excess strong')
      .innerText();
    await visit(page, `/anomalies/${id}`);
    const soFar = await tile(page, 'Excess spend');
    expect(soFar).toBe(listed);
    expect(dollars(soFar)).toBeGreaterThan(
      (await fleet.service.get(`/v1/anomalies/${id}`)).events[0].data.excess_usd,
    );
    await act(page, 'Accept as normal');
    await shown(page, 'in all');
    expect(dollars(await tile(page, 'Excess spend'))).toBeGreaterThanOrEqual(dollars(soFar));
  });
});
