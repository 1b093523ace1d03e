// Every tuned constant of the learned detectors. docs/detection.md states the model that they belong to.
import { DAY, HOUR, MINUTE } from '../../records/time.ts';

export const TUNING = {
  // The baseline.
  /** Three days cover the daily cycle, and follow a product that changes. */
  halfLife: 3 * DAY,
  /** Decay stops here, so that a quiet agent or a gap of days keeps its baseline. */
  keptTasks: 600,
  /** A customer needs this many tasks before it is tested alone. */
  customerTasks: 10,
  /** Residuals are winsorised, in σ. What grows with the length of a task has the heavier tail. */
  clip: { whole: 3, part: 4, none: 4.5 },
  /** The least limits, in log units: a doubling must always get through, or a tripling if it is net of calls. */
  minClip: 0.7,
  minNetClip: 1.1,
  /** The least limit in between-window σ. It must be above the threshold, or no shift could ever pass that. */
  clipInBetween: 7,
  /** The most that one task adds to an error rate, and the least jump size assumed in Bennett's bound for one. */
  rateClip: 0.5,
  minRateJump: 0.3,
  /** The tail is a task's distance past the 95th percentile, in σ, up to a limit. */
  tailStart: 1.6,
  tailLength: 1.75,
  /** The steepest slope of input, since a context grows at most in step, and the variance that a step must explain. */
  maxSlope: 1,
  minExplained: 0.02,
  minCovariateSd: 0.25,

  // Variance that no sample size averages away.
  /** The tasks over which a customer's correlation lasts. */
  sessionTasks: 8,
  /** What a unit of short-lag covariance adds to the long-lag one. */
  nearInFar: 0.15,
  /** With more customers than this, what they share over hours is estimated apart from each one's own drift. */
  manyCustomers: 10,
  /** One of many customers may be a single long session, so its own test takes sessions to be this much longer. */
  customerSessions: 2.5,
  /** Floors for the between-window σ, since its estimate can be zero by chance. */
  minBetween: { log: 0.04, tail: 0.012, rate: 0.005, flag: 0.005 },
  /** The cap on that σ. A larger one would hide a doubling. */
  maxBetween: 0.14,
  /** The prior for that σ, which counts until the baseline covers several days. */
  priorBetween: { whole: 0.2, part: 0.14, none: 0.08 },
  /** Above this σ, its variance may double only so fast. A slow drift would otherwise widen its own band. */
  freeBetween: 0.065,
  betweenDoublesIn: 2 * DAY,
  /** A run of residuals this many standard errors off is a change, and is not learned as noise. */
  changeScore: 2.75,

  // The threshold. These are added to its square.
  /** Tests in a week, counted as independent: 2,016 windows of five minutes, times the metrics and lengths. */
  testsPerWeek: 2016 * 170,
  /**
   * Windows overlap more as the threshold falls, so the alarms of healthy simulated fleets grow more slowly than
   * Bonferroni's bound. The setting is raised to this power, around the value at which that bound was fitted.
   */
  calibration: { at: 0.1, power: 1.12 },
  /** The window that begins with a release is one test and not one of thousands, so it needs only this part of the square. */
  changeMarkerShare: 0.68,
  /** With fewer learned tasks, a version, model or sub-agent that the baseline lacks is no change marker. */
  markerTasks: 100,
  /**
   * Weights in Bonferroni's correction, which even out the false alarms of healthy simulated fleets. Bennett's
   * bound is loose for the steady factors and tight for the length of a task. Cost mostly repeats its factors.
   * A few long answers move even a steady output.
   */
  weights: { cost: 5, length: 2, tail: 1.5, flag: 5, noisy: -2, steady: -5.5, steadyOutput: -4 },
  /** A factor is steady under these limits on its σ. For a noisier one, or one that follows sessions, the bound is tight. */
  steady: { between: 0.1, sd: 0.65 },
  /**
   * Each task is in one customer's windows, so the tests do not grow with the number of customers. A customer alone
   * mostly changes the size of what it sends, and batches and waves of traffic disturb its tasks less than all.
   */
  customerWeight: { whole: -2, part: 1, none: 4 },
  /** A version is tested alone only while it runs beside another, so such tests are few. */
  versionWeight: -4,
  /** Parts of that square, halved each day. Tails take days to learn, and contexts grow during the first hours. */
  warmUpPenalty: { tail: 0.6, tokens: 0.55 },

  /** A series with many customers is judged each minute, or at once when a score may have passed this. */
  suspectScore: 4.5,

  // Training delay.
  /** A bucket is learned at this age, once so many later tasks have had the time to reveal an incident. */
  trainAfter: [
    { age: 12 * HOUR, later: 12 },
    { age: 3 * HOUR, later: 200 },
    { age: HOUR, later: 6000 },
  ],
  /** With this part of `min_tasks`, a rise by this factor in this many tasks is already reported. */
  coarseShare: 0.3,
  coarseFactor: 4,
  coarseTasks: 4,
  /** An agent is young only once, so there are few tests and the threshold is lower. Cost has the heaviest tail. */
  coarseThreshold: { factor: 3.8, cost: 4.6 },

  // Checks on a score that has passed its threshold.
  /** A fall is seldom urgent, so it must last this long. */
  minFall: 5 * MINUTE,
  /** A change in traffic may account for at most this part of a change in the length of the tasks that end. */
  maxLengthBias: 0.25,
  /** From this correlation of input on, tasks come in sessions, and one customer's uncached input must grow by this much. */
  longSession: { correlation: 0.2, minFreshGrowth: 1.2 },
  /** The score that all failures need before cheap ones are reported as an outage. */
  minFailureScore: 3.5,
  /** A signal waits this long for other customers' tasks, so that its first event names the right ones. */
  maxUndecided: 2 * MINUTE,
  batch: {
    /** The log odds that a rise is a scheduled batch, and what a rush adds, and having been taken for one. */
    prior: -1.5,
    ofRush: 3.5,
    ofHysteresis: 1.25,
    /** In log units. A smaller effect of the time of day is no batch, and a rush excuses no longer tasks. */
    size: { least: 0.4, most: 1.9 },
    /** A rush is this many times the traffic before it, and more if the calls grew and not their number. */
    rush: { begins: 1.4, stays: 1.15, ofLargerCalls: 1.4, sureAfter: 30 * MINUTE },
  },
  /** A change that came and went is a routine if it returns this close to the same time of day. */
  routineSlack: 45 * MINUTE,

  // A customer with no history.
  /** Its tokens a call must be this many times the usual: more where customers differ more. */
  newCustomerFactor: { least: 4, most: 6 },
  /** Customers differ more in the length of their tasks, and most in cost. */
  newCustomerSizeFactor: { length: 2.5, cost: 4 },
  newCustomerTasks: 3,
  /** Or its share of failed tasks or runs must be this much above the usual. */
  newCustomerFaults: { rate: 0.2, flag: 0.4 },
  /** It must add this part to the agent's spend. One heavy user among many does not. */
  newCustomerShare: 0.15,

  // Recovery.
  /** A recovery must last this long, or an intermittent fault would page again and again. */
  minRecovery: 10 * MINUTE,
  /** The same for a fault that has already eased and come back. */
  minRecoveryAfterRelapse: 25 * MINUTE,
  /** The tasks that a recovery needs. Few tasks are in the tail, so it takes more to show that they are gone. */
  recoveryTasks: 8,
  tailRecoveryTasks: 40,

  // Volume.
  /** The time constant of the task rate. */
  rateWindow: 5 * MINUTE,
  surge: {
    /** The hour before a window may raise its forecast this many times. A rush on a busy day is no flood. */
    maxRecent: 4,
    /** The least reference, as a part of the forecast, and the least forecast, as a part of the average hour. */
    minForecast: 0.6,
    minMean: 0.25,
    /** On the first day, the forecast is this many times the busiest hour so far. */
    firstDay: 1.8,
    /** Below this many tasks an hour, a first day may have seen only the night. Its flood is only logged. */
    lowTraffic: 15,
    /** The CUSUM's limit is so many hours of the reference, since waves are short, and some tasks for chance. */
    spareHours: 1 / 3,
    spareTasks: 6,
    /** A job that starts all its tasks at once has a high peak every day. A flood must be this many times that. */
    peakFactor: 2.5,
    /** So many tasks may end together by chance. */
    chanceTasks: 5,
    /** Spend must rise this many times. A flood's tasks may be cheaper than usual, as new sessions are. */
    minSpend: 2.5,
    /**
     * One customer must pass this part of `factor` with its usual share, and add this part of the reference. A few
     * sessions can give it much of the traffic, so it must also add a part of the others', by the correlation of input.
     */
    customer: { factorShare: 0.55, spareHours: 0.125, added: 0.5, ofSessions: 1.5 },
    /** In a shift of the mix the other customers give way. In a flood they keep this part of their traffic. */
    othersKept: 0.5,
  },
  /** A silence must lack this many expected tasks. A dip to a fifth of the traffic does that once in 150 times. */
  missedTasks: 25,
  /** Where the same hour differs from day to day, it must lack more in that ratio, up to this. */
  maxDailyRatio: 2.5,
};
