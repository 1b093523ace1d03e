import type { Command } from 'commander';

export function addSteerCommands(_program: Command): void {}
