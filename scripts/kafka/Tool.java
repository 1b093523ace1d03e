import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.*;
import org.apache.kafka.common.serialization.*;

/** Kafka's own client, as a witness that shares no code with burnline. Usage: BROKERS COMMAND ARGUMENT... */
public class Tool {
  static final Map<String, Object> SETTINGS = new HashMap<>();

  public static void main(String[] args) throws Exception {
    SETTINGS.put("bootstrap.servers", args[0]);
    switch (args[1]) {
      case "read" -> read(args[2]);
      case "write" -> write(args[2], Arrays.copyOfRange(args, 3, args.length));
      case "move-leaders" -> moveLeaders();
      default -> throw new IllegalArgumentException("Unknown command " + args[1]);
    }
  }

  /** Prints each committed value of a topic on a line. */
  static void read(String topic) {
    SETTINGS.put("isolation.level", "read_committed");
    try (var consumer = new KafkaConsumer<>(SETTINGS, new StringDeserializer(), new StringDeserializer())) {
      var partitions =
          consumer.partitionsFor(topic).stream().map(p -> new TopicPartition(topic, p.partition())).toList();
      consumer.assign(partitions);
      consumer.seekToBeginning(partitions);
      var ends = consumer.endOffsets(partitions);
      while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
        for (var record : consumer.poll(Duration.ofMillis(200))) {
          System.out.writeBytes((record.value() + "\n").getBytes(StandardCharsets.UTF_8));
        }
      }
      System.out.flush();
    }
  }

  /** Writes the base64 lines of stdin to partition 0, once with each codec. */
  static void write(String topic, String[] codecs) throws Exception {
    var lines = new BufferedReader(new InputStreamReader(System.in)).lines().toList();
    for (var codec : codecs) {
      SETTINGS.put("compression.type", codec);
      try (var producer = new KafkaProducer<>(SETTINGS, new StringSerializer(), new ByteArraySerializer())) {
        for (var line : lines) {
          producer.send(new ProducerRecord<>(topic, 0, codec, Base64.getDecoder().decode(line))).get();
        }
      }
    }
  }

  /** Hands every partition, Kafka's own too, to its next replica, and prints how many moved. */
  static void moveLeaders() throws Exception {
    try (var admin = Admin.create(SETTINGS)) {
      var topics = admin.listTopics(new ListTopicsOptions().listInternal(true)).names().get();
      var plan = new HashMap<TopicPartition, Optional<NewPartitionReassignment>>();
      for (var topic : admin.describeTopics(topics).allTopicNames().get().values()) {
        for (var partition : topic.partitions()) {
          var replicas = new ArrayList<>(partition.replicas().stream().map(Node::id).toList());
          Collections.rotate(replicas, 1);
          plan.put(
              new TopicPartition(topic.name(), partition.partition()),
              Optional.of(new NewPartitionReassignment(replicas)));
        }
      }
      admin.alterPartitionReassignments(plan).all().get();
      var results = admin.electLeaders(ElectionType.PREFERRED, plan.keySet()).partitions().get();
      System.out.println(results.values().stream().filter(Optional::isEmpty).count());
    }
  }
}
