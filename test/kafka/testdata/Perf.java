import java.io.*;
import java.util.*;
import org.apache.kafka.tools.*;

/**
 * Runs Kafka's producer and consumer perf tools in one JVM, so that 64 producers fit a small machine.
 * It takes an address, a topic, a file of payloads, and the numbers of events and of producers. It prints
 * the events a second that pass from the producers to a consumer, and that a second consumer then reads
 * alone. A first round of a quarter the size warms both ends up.
 */
public class Perf {
    static final ByteArrayOutputStream report = new ByteArrayOutputStream();

    public static void main(String[] args) throws Exception {
        String address = args[0], topic = args[1], payloads = args[2];
        int events = Integer.parseInt(args[3]), producers = Integer.parseInt(args[4]);
        PrintStream out = System.out;
        System.setOut(new PrintStream(report, true));
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            System.exit(1);
        });
        long passed = 0, replayed = 0;
        for (int count : new int[] {events / 4, events}) {
            long each = count / producers, total = each * producers;
            List<Thread> threads = new ArrayList<>(List.of(new Thread(() -> consume(address, topic, "live", total))));
            for (int i = 0; i < producers; i++) {
                threads.add(new Thread(() -> produce(address, topic, payloads, each)));
            }
            long began = System.nanoTime();
            threads.forEach(Thread::start);
            for (Thread thread : threads) {
                thread.join();
            }
            passed = total * 1_000_000_000L / (System.nanoTime() - began);
            replayed = consume(address, topic, "replay", total);
        }
        out.printf("passed %d%nreplayed %d%n", passed, replayed);
    }

    /** Returns the rate once the group has formed. */
    static long consume(String address, String topic, String group, long count) {
        ConsumerPerformance.main(new String[] {"--bootstrap-server", address, "--topic", topic, "--group", topic + group, "--num-records", "" + count, "--timeout", "60000"});
        // The fifth field of the tool's last line is the records read, and the tenth their rate.
        String[] fields = report.toString().lines().map(line -> line.split(", ")).filter(line -> line.length == 10)
            .reduce((earlier, later) -> later).orElseThrow();
        if (Long.parseLong(fields[4]) != count) {
            throw new AssertionError("wrote " + count + " events and read " + fields[4]);
        }
        return (long) Double.parseDouble(fields[9]);
    }

    static void produce(String address, String topic, String payloads, long count) {
        try {
            ProducerPerformance.main(new String[] {
                "--bootstrap-server", address, "--topic", topic, "--payload-file", payloads, "--num-records", "" + count, "--throughput", "-1",
                "--command-property", "acks=all", "buffer.memory=8388608"});
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }
}
