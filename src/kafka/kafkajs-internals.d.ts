// These modules have no types. kafkajs.ts declares what we use of them.
declare module 'kafkajs/src/*';
