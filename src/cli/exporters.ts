import type { Command } from 'commander';

export function addExportersCommands(_program: Command): void {}
