# Turn the lines of a log into objects, group them, and render each group.
Request = Struct.new(:user, :path, :status, :words)

total = 0
ARGF.each_slice(20_000) do |lines|
  requests = lines.map do |line|
    user, path, status, _bytes, *words = line.split
    Request.new(user, path, status.to_i, words)
  end
  requests.group_by(&:user).each do |user, group|
    items = group.map do |request|
      "<li class=\"s#{request.status}\">#{request.path}: #{request.words.join(', ')}</li>"
    end
    total += "<h1>#{user}</h1><ul>#{items.join("\n")}</ul>".sum
  end
end
puts total
