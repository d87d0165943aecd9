import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDate;
import java.util.List;
import java.util.function.Consumer;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonFactory;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonToken;

/** A workload's events, in order of time. */
public interface Events {
    /** Gives each of the first `limit` to the consumer. */
    void read(long limit, Consumer<Event> consumer) throws IOException;

    /** Only the fields that some rule reads. `key` is the user or the device, `value` the country or the mode. */
    class Event {
        long time;
        double amount;
        String type, key, visit, ip, path, value;
    }

    static Events of(Path file) throws IOException {
        return file.toString().endsWith(".csv") ? readyMade(file) : (limit, consumer) -> parse(file, limit, consumer);
    }

    /** In the micro-benchmarks, every streaming engine is handed its events ready-made. */
    private static Events readyMade(Path csv) throws IOException {
        try (var lines = Files.lines(csv)) {
            List<Event> events = lines.skip(1).map(line -> {
                String[] cells = line.split(",");
                Event event = new Event();
                event.time = Long.parseLong(cells[0]);
                event.type = cells[1].intern();
                event.key = cells[2].intern();
                return event;
            }).toList();
            return (limit, consumer) -> events.stream().limit(limit).forEach(consumer);
        }
    }

    /** Jackson's streaming parser on bytes, which makes no string of a field that is skipped. */
    private static void parse(Path file, long limit, Consumer<Event> consumer) throws IOException {
        try (JsonParser json = new JsonFactory().createParser(file.toFile())) {
            for (long count = 0; count < limit && json.nextToken() == JsonToken.START_OBJECT; count++) {
                Event event = new Event();
                fill(event, json);
                consumer.accept(event);
            }
        }
    }

    private static void fill(Event event, JsonParser json) throws IOException {
        for (String field = json.nextFieldName(); field != null; field = json.nextFieldName()) {
            json.nextToken();
            switch (field) {
                case "time" -> event.time = milliseconds(json.getText());
                case "type" -> event.type = json.getText();
                case "user", "device" -> event.key = json.getText();
                case "visit" -> event.visit = json.getText();
                case "amount" -> event.amount = json.getDoubleValue();
                case "path" -> event.path = json.getText();
                case "client" -> fill(event, json);
                case "ip" -> event.ip = json.getText();
                case "country", "mode" -> event.value = json.getText();
                default -> json.skipChildren();
            }
        }
    }

    /** Of a time like 2026-03-01T08:00:00.000Z. Instant.parse, which takes any form, is slower. */
    private static long milliseconds(String time) {
        long day = LocalDate.of(digits(time, 0, 4), digits(time, 5, 7), digits(time, 8, 10)).toEpochDay();
        long minute = (day * 24 + digits(time, 11, 13)) * 60 + digits(time, 14, 16);
        return (minute * 60 + digits(time, 17, 19)) * 1000 + digits(time, 20, 23);
    }

    private static int digits(String text, int from, int to) {
        return Integer.parseInt(text, from, to, 10);
    }
}
