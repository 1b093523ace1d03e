import type { Command } from 'commander';

export function addAnomaliesCommands(_program: Command): void {}
