import { z } from 'zod';
import { connectionFields, topicName } from '../kafka/settings.ts';
import type { Exporter } from './exporter.ts';
import { routeFields } from './filter.ts';

export const kafkaExporterSettings = z
  .strictObject({
    ...routeFields,
    ...connectionFields,
    topic: topicName.optional().describe('The default is burnline.STREAM, such as burnline.anomalies.'),
  })
  .transform((settings) => ({ ...settings, topic: settings.topic ?? `burnline.${settings.stream}` }));

export type KafkaExporterSettings = z.output<typeof kafkaExporterSettings>;

/** Loads the Kafka client at the first send, so that a service without Kafka never does. */
export function createKafkaExporter(settings: KafkaExporterSettings): Exporter {
  let writer: Exporter | undefined;
  return {
    async send(messages, signal) {
      writer ??= (await import('./kafka-writer.ts')).createKafkaWriter(settings);
      await writer.send(messages, signal);
    },
    stop: async () => writer?.stop(),
  };
}
