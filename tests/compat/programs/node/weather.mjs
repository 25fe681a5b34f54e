export const settings = { model: "claude-sonnet-4-6", ...JSON.parse(process.argv[2]) };
export const question = "Weather in Paris?";
export const description = "The weather in a city.";

export function getWeather({ city }) {
  console.log(JSON.stringify({ city: city ?? null }));
  return `18 C in ${city}`;
}

export function finish(answer) {
  console.log(JSON.stringify({ answer }));
}
