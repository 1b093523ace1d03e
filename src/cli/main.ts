#!/usr/bin/env node
import { execute } from './execute.ts';
import { tuneGarbageCollector } from './garbage-collector.ts';

tuneGarbageCollector();
await execute();
