import { parseConfig } from '../../config/load.ts';
import type { Config } from '../../config/schema.ts';
import type { Files } from '../../files/index.ts';
import { checkReportQuery, type ReportQuery, runReport } from '../../view/report.ts';
import type { Report } from '../../view/shapes/report.ts';
import { replayFiles } from './index.ts';
import { TemporaryView } from './temporary-view.ts';

/** The report that a service would give after it was sent these files. */
export async function reportOnFiles(files: Files, config: Config, query: ReportQuery): Promise<Report> {
  checkReportQuery(config, query);
  // Rules change no total, and would take most of the time.
  const { detectors, budgets, breakers, exporters } = parseConfig({
    detectors: { default: { enabled: false } },
  });
  const view = new TemporaryView(config);
  try {
    await replayFiles(files, { ...config, detectors, budgets, breakers, exporters }, (outputs, time) =>
      view.apply(
        outputs.filter(({ kind }) => kind === 'ledger' || kind === 'task'),
        time,
      ),
    );
    view.commit();
    return runReport(view.database, config, query);
  } finally {
    view.close();
  }
}
